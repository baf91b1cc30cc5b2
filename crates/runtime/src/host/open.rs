//! The session that a host has open.

use std::sync::{Arc, Mutex, PoisonError};

use lathe_agent::{NextSetup, ask_aside};
use lathe_config::Project;
use lathe_protocol::{Event, Exit, Failure, ModelCall, Operation, Progress, UsageReport, ran_text};
use lathe_providers::Chain;
use lathe_store::Store;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{News, Overview, Tell, USERS_CALL, patrol, replay};
use crate::briefing::{UNDONE, undone};
use crate::channel::Relay;
use crate::{Options, PromptBuilder, Site, Started, check_sandbox, load_conversation, setup, shut_down};

pub struct Open {
    overview: Overview,
    operations: UnboundedSender<Operation>,
    next_setup: NextSetup,
    prompts: PromptBuilder,
    project: Project,
    models: Arc<Chain>,
    was_told_of_undo: bool,
    /// The user's commands since their last words.
    ran: Arc<Mutex<Vec<String>>>,
    /// Stops the user's command and their side questions.
    side_work: CancellationToken,
    closing: CancellationToken,
    tasks: JoinSet<()>,
    tell: Tell,
}

impl Open {
    pub fn new(started: Started, tell: Tell) -> Self {
        let overview = Overview::of(&started);
        let Started { agent, info, session_folder, prompts, notices, site, stored, .. } = started;
        let conversation = agent.session.conversation();
        let earlier = stored.map(|stored| replay::last_events(&site.home.folder, &stored)).unwrap_or_default();
        tell(News::Opened(Box::new(overview.clone()), earlier));
        notices.into_iter().for_each(|notice| tell(News::Event(Event::Notice(notice))));

        let (operations, operations_in) = mpsc::unbounded_channel();
        let ((events_out, events), (relayed_out, relayed)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let relay = Relay::new(session_folder, info, &operations, false);
        let mut open = Self {
            overview,
            operations,
            next_setup: agent.next_setup.clone(),
            prompts,
            project: site.project,
            models: agent.setup.models.clone(),
            was_told_of_undo: conversation.has_told(UNDONE),
            ran: Arc::default(),
            side_work: CancellationToken::new(),
            closing: CancellationToken::new(),
            tasks: JoinSet::new(),
            tell: tell.clone(),
        };
        let (closing, context) = (open.closing.clone(), open.prompts.context.clone());
        open.tasks.spawn(agent.serve(operations_in, events_out));
        open.tasks.spawn(relay.run(events, relayed_out));
        open.tasks.spawn(async move {
            patrol::pass_on(relayed, context, &tell).await;
            if !closing.is_cancelled() {
                tell(News::Stopped);
            }
        });
        open
    }

    pub fn say(&mut self, words: String, typed: &str) {
        let (mut ran, mut notices) = (self.ran.lock().unwrap_or_else(PoisonError::into_inner), Vec::new());
        match self.prompts.assemble(typed, ran.iter().cloned().chain([words.clone()]), &mut notices) {
            Ok(prompt) => {
                ran.clear();
                let _ = self.operations.send(Operation::Message(prompt));
            }
            Err(failure) => (self.tell)(News::NotSent(words, failure)),
        }
        notices.into_iter().for_each(|notice| (self.tell)(News::Event(Event::Notice(notice))));
    }

    pub fn operate(&mut self, operation: Operation) {
        let _ = self.operations.send(operation);
    }

    pub fn stop_side_work(&mut self) {
        std::mem::take(&mut self.side_work).cancel();
    }

    pub fn stop_command(&self, id: i32) {
        let context = self.prompts.context.clone();
        tokio::task::spawn_blocking(move || context.shell.background.stop(id));
    }

    pub fn run_for_user(&mut self, line: String) {
        let (context, tell, ran) = (self.prompts.context.clone(), self.tell.clone(), self.ran.clone());
        let cancel = self.side_work.clone();
        self.spawn(async move {
            let watcher =
                |lines, open_line| tell(News::Event(Event::Output { call_id: USERS_CALL.into(), lines, open_line }));
            let outcome = context.run_for_user(&line, &watcher, &cancel).await;
            ran.lock().unwrap_or_else(PoisonError::into_inner).push(ran_text(&line, &outcome.text));
            outcome.notices.into_iter().for_each(|notice| tell(News::Event(Event::Notice(notice))));
            tell(News::ShellEnded(outcome.text.lines().last().filter(|_| outcome.is_error).map(Into::into)));
        });
    }

    /// It reads the conversation from the journal, so it need not wait for a turn.
    pub fn ask_aside(&mut self, question: String) {
        let Overview { session_id, reasoning, policy, .. } = self.overview.clone();
        let (models, operations, tell) = (self.models.clone(), self.operations.clone(), self.tell.clone());
        let (cancel, show) = (self.side_work.clone(), tell.clone());
        let asking = async move {
            let conversation = {
                let store = Store::open(&policy.state_folder).map_err(Failure::error)?;
                let session =
                    store.find(&session_id).map_err(|_| Failure::error("nothing has been said yet; just ask"))?;
                load_conversation(&store, &session)?.conversation
            };
            let charge = |call: ModelCall| {
                show(News::Event(Event::Progress(Progress::Usage(UsageReport::new(call.usage, call.cost_usd)))));
                let _ = operations.send(Operation::Charge(call));
            };
            ask_aside(conversation, question, (&models, reasoning), &session_id, charge).await
        };
        self.spawn(async move {
            let answer = cancel.run_until_cancelled(asking).await;
            tell(News::Aside(answer.unwrap_or_else(|| Err(Failure::error("the side question was interrupted")))));
        });
    }

    fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(task);
    }

    /// The models stay, unless `options` names one.
    pub async fn reload(&mut self, options: &Options) -> Result<(), Failure> {
        let context = self.prompts.context.clone();
        // A command that is running could have changed the project's settings just now.
        let kept = context.safekeeping().is_armed().then(|| self.project.clone());
        let site = Site::load_with(options.site.clone(), kept)?;
        check_sandbox(&site.policy)?;
        let id = &self.overview.session_id;
        let news = Vec::from_iter(undone(&site, id, self.was_told_of_undo));
        self.was_told_of_undo |= !news.is_empty();
        let (setup, prompts) =
            setup::build(&site, options, &context, &self.models.names(), news, &mut Vec::new()).await?;
        context.policy.replace(site.policy.clone());
        context.secrets.add_provider_keys(site.provider_keys());
        (self.overview, self.prompts, self.models) = (Overview::new(&site, &setup, id), prompts, setup.models.clone());
        self.project = site.project;
        self.next_setup.put(setup);
        (self.tell)(News::Reloaded(Box::new(self.overview.clone())));
        Ok(())
    }

    /// What its commands have left running is stopped too, since nothing would guard against it any longer.
    pub async fn close(mut self) {
        self.closing.cancel();
        self.stop_side_work();
        self.operate(Operation::Interrupt(Failure::new(Exit::Signal, "interrupted")));
        self.operate(Operation::Close { drops_queue: true });
        std::mem::take(&mut self.tasks).join_all().await;
        self.stop_commands();
        shut_down(false);
    }

    pub fn stop_commands(&self) {
        let context = &self.prompts.context;
        let running = context.shell.background.running().into_iter().filter(|_| lathe_shell::any_alive());
        let mut notices = Vec::from_iter(running.map(|command| format!("stopped: {:.100}", command.line)));
        lathe_shell::stop_all();
        notices.extend(context.safekeeping().patrol());
        notices.into_iter().for_each(|notice| (self.tell)(News::Event(Event::Notice(notice))));
    }
}
