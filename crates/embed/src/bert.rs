//! The encoder's layers. The texts of a batch stand one under the other, a row for each token, with no padding.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, Axis, s};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

use crate::{Error, WEIGHTS};

#[derive(Deserialize)]
pub struct Config {
    hidden_size: usize,
    num_attention_heads: std::num::NonZeroUsize,
    num_hidden_layers: usize,
    layer_norm_eps: f32,
}

impl Config {
    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        let fields: serde_json::Value = serde_json::from_slice(json)?;
        let is_plain = fields["position_embedding_type"].as_str().is_none_or(|kind| kind == "absolute");
        if fields["model_type"] != "bert" || fields["hidden_act"] != "gelu" || !is_plain {
            return Err("only plain BERT models can be run, such as all-MiniLM-L6-v2".into());
        }
        Ok(serde_json::from_value(fields)?)
    }
}

pub struct Bert<'a> {
    pub config: &'a Config,
    pub tensors: SafeTensors<'a>,
}

impl Bert<'_> {
    /// For each text, the mean of its tokens' last states.
    pub fn mean_states(&self, texts: &[Vec<u32>]) -> Result<Vec<Vec<f32>>, Error> {
        let width = self.config.hidden_size;
        let table = |kind: &str| self.matrix(&format!("embeddings.{kind}_embeddings.weight"), width);
        let (words, positions, kinds) = (table("word")?, table("position")?, table("token_type")?);
        let (mut states, mut spans) = (Array2::zeros((0, width)), Vec::new());
        for tokens in texts {
            if tokens.len() > positions.nrows() || tokens.iter().any(|token| *token as usize >= words.nrows()) {
                return Err("the tokenizer is not this model's".into());
            }
            spans.push(states.nrows()..states.nrows() + tokens.len());
            for (at, token) in tokens.iter().enumerate() {
                states.push_row((&words.row(*token as usize) + &positions.row(at) + kinds.row(0)).view())?;
            }
        }
        states = self.normalised("embeddings", states)?;
        for layer in 0..self.config.num_hidden_layers {
            let part = |name: &str| format!("encoder.layer.{layer}.{name}");
            let attended = self.attention(&part("attention.self"), &states, &spans)?;
            states = self.added(&part("attention.output"), &attended, states)?;
            let inner = self.linear(&part("intermediate.dense"), &states)?.mapv_into(gelu);
            states = self.added(&part("output"), &inner, states)?;
        }
        let mean = |span| states.slice(s![span, ..]).mean_axis(Axis(0)).map_or(vec![0.0; width], |mean| mean.to_vec());
        Ok(spans.into_iter().map(mean).collect())
    }

    fn matrix(&self, name: &str, columns: usize) -> Result<ArrayView2<'_, f32>, Error> {
        let tensor = self.tensors.tensor(name).map_err(|error| format!("{WEIGHTS}: {error}"))?;
        let fits = tensor.dtype() == Dtype::F32 && tensor.shape().last() == Some(&columns) && !tensor.data().is_empty();
        let numbers: &[f32] = bytemuck::try_cast_slice(tensor.data())
            .ok()
            .filter(|_| fits)
            .ok_or_else(|| format!("{WEIGHTS}: {name} is not rows of {columns} aligned 32-bit floats"))?;
        Ok(ArrayView2::from_shape((numbers.len() / columns, columns), numbers)?)
    }

    fn linear(&self, name: &str, input: &Array2<f32>) -> Result<Array2<f32>, Error> {
        let weight = self.matrix(&format!("{name}.weight"), input.ncols())?;
        let mut output = Array2::zeros((input.nrows(), weight.nrows()));
        output.assign(&self.matrix(&format!("{name}.bias"), weight.nrows())?);
        general_mat_mul(1.0, input, &weight.t(), 1.0, &mut output);
        Ok(output)
    }

    fn added(&self, name: &str, input: &Array2<f32>, earlier: Array2<f32>) -> Result<Array2<f32>, Error> {
        self.normalised(name, earlier + self.linear(&format!("{name}.dense"), input)?)
    }

    fn normalised(&self, name: &str, mut states: Array2<f32>) -> Result<Array2<f32>, Error> {
        let width = states.ncols();
        for mut row in states.rows_mut() {
            row -= row.sum() / width as f32;
            row *= (row.dot(&row) / width as f32 + self.config.layer_norm_eps).sqrt().recip();
        }
        let part = |kind: &str| self.matrix(&format!("{name}.LayerNorm.{kind}"), width);
        Ok(states * part("weight")? + part("bias")?)
    }

    fn attention(
        &self,
        name: &str,
        states: &Array2<f32>,
        spans: &[std::ops::Range<usize>],
    ) -> Result<Array2<f32>, Error> {
        let projected = |kind: &str| self.linear(&format!("{name}.{kind}"), states);
        let (queries, keys, values) = (projected("query")?, projected("key")?, projected("value")?);
        let (mut output, heads) = (Array2::zeros(states.dim()), self.config.num_attention_heads.get());
        let width = states.ncols() / heads;
        for (span, head) in spans.iter().flat_map(|span| (0..heads).map(move |head| (span, head))) {
            let own = s![span.clone(), head * width..(head + 1) * width];
            let mut shares = queries.slice(own).dot(&keys.slice(own).t()) / (width as f32).sqrt();
            for mut row in shares.rows_mut() {
                let highest = row.fold(f32::MIN, |highest, share| highest.max(*share));
                row.mapv_inplace(|share| (share - highest).exp());
                row /= row.sum();
            }
            general_mat_mul(1.0, &shares, &values.slice(own), 0.0, &mut output.slice_mut(own));
        }
        Ok(output)
    }
}

/// With formula 7.1.28 of Abramowitz and Stegun for erf, which is right to 3e-7 and, unlike libm's, vectorises.
fn gelu(input: f32) -> f32 {
    const FACTORS: [f32; 6] = [4.30638e-5, 2.765672e-4, 1.520143e-4, 9.270527e-3, 4.228201e-2, 7.052308e-2];
    let scaled = input.abs() * std::f32::consts::FRAC_1_SQRT_2;
    let base = 1.0 + FACTORS.iter().fold(0.0, |sum, factor| (sum + factor) * scaled);
    0.5 * (input + input.abs() * (1.0 - base.powi(16).recip()))
}
