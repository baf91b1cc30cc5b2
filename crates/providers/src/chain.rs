//! The models that a run may use, in order. Each is connected to when it is first needed.

use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::{Client, Model, ProviderError, Providers};

pub struct Chain {
    providers: Arc<Providers>,
    links: Vec<(Model, OnceCell<Client>)>,
}

impl Chain {
    pub fn new(providers: Arc<Providers>, first: Model, fallback: Vec<Model>) -> Self {
        Self { providers, links: [first].into_iter().chain(fallback).map(|model| (model, OnceCell::new())).collect() }
    }

    /// Once it is connected, with what its server has said of it.
    pub fn model(&self, link: usize) -> &Model {
        let (model, client) = &self.links[link];
        client.get().map_or(model, Client::model)
    }

    pub fn has(&self, link: usize) -> bool {
        link < self.links.len()
    }

    pub fn names(&self) -> Vec<String> {
        self.links.iter().map(|(model, _)| model.to_string()).collect()
    }

    pub async fn client(&self, link: usize) -> Result<&Client, ProviderError> {
        let (model, client) = &self.links[link];
        let connect = async || {
            let connection = self.providers.open(&model.provider, None).await?;
            Client::new(&self.providers, connection, model.clone()).await
        };
        client.get_or_try_init(connect).await
    }
}
