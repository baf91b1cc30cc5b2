//! What the loop asks of the user: approvals, the model's own questions, and whether a plan is good.

use lathe_commands::Choice;
use lathe_protocol::{Answer, ApprovalMode, ApprovalRequest, Operation, Permit, Question};
use lathe_runtime::host::Order;

use super::App;
use super::dialog::{Details, Dialog, Reply};
use crate::edit::draft::Draft;
use crate::view::call::Call;
use crate::view::diff;
use crate::view::look::PLAIN;
use crate::view::text::indented;

#[derive(Clone, Copy)]
enum Verdict {
    Once,
    Session,
    Always,
    No,
    NoBecause,
}

impl App {
    fn answer(&mut self, call_id: &str, answer: Answer) {
        self.operate(Operation::Answer { call_id: call_id.into(), answer });
    }

    pub(super) fn ask_approval(&mut self, request: ApprovalRequest, is_first_time: bool) {
        let mut verdicts = vec![(Verdict::Once, "Yes".to_owned())];
        if let Some(permit) = &request.permit {
            let what = match permit {
                Permit::Commands(rules) => Vec::from_iter(rules.iter().map(|rule| format!("`{rule} …`"))).join(", "),
                Permit::Line(_) => "this exact command".into(),
                Permit::Edits(_) => "edits".into(),
            };
            verdicts.push((Verdict::Session, format!("Yes, and allow {what} for this session")));
            verdicts.extend(
                (!matches!(permit, Permit::Line(_))).then(|| (Verdict::Always, "Yes, and always: save a rule…".into())),
            );
        }
        let no = verdicts.len();
        verdicts.extend([(Verdict::No, "No".into()), (Verdict::NoBecause, "No, and say why…".into())]);
        let call = Call::new(String::new(), &request.name, &request.arguments, &self.transcript.workspace);
        let is_command = request.is_command;
        let title = match (&request.diff, is_command) {
            (Some(_), _) => "Make this change?".into(),
            (_, true) if request.is_unconfined => "Run this with no sandbox?".into(),
            (_, true) => "Run this in the sandbox?".into(),
            (_, false) => format!("Allow {}?", request.name),
        };
        let shown = request.clone();
        let details: Details = Box::new(move |width| match (&shown.diff, is_command) {
            (Some(patch), _) => diff::rows(&diff::parse(patch), false, width, usize::MAX),
            (_, true) => {
                let others = shown.arguments.as_object().into_iter().flatten().filter(|(name, _)| *name != "command");
                let others: String = others.map(|(name, value)| format!("{name}: {value}\n")).collect();
                [call.whole_heading(width), indented(&others, PLAIN, width)].concat()
            }
            (_, false) => indented(&shown.details(), PLAIN, width),
        });
        let choices = verdicts.iter().map(|(_, label)| Choice::new(label, "")).collect();
        let (note, call_id) = (format!("Why it asks: {}.", request.reason), Some(request.call_id.clone()));
        // What can never be permitted for good should not pass by habit, or by a stray key.
        let is_quick = request.permit.is_some();
        let selected = if is_quick { 0 } else { no };
        let dialog = Dialog::new(title, choices, move |app, reply| match reply {
            Reply::Picked(at) => app.give_verdict(verdicts[at].0, request),
            Reply::Typed(why) => app.answer(&request.call_id, Answer::Words(why)),
            _ if app.is_attached => app.order(Order::Detach),
            _ => app.interrupt_turn(),
        });
        let details = (is_first_time || self.transcript.diff_shown_for != call_id).then_some(details);
        let own_words = Some("says no, with these words");
        self.open(Dialog {
            note,
            details,
            call_id,
            selected,
            is_quick,
            own_words,
            yes_and_no: Some([0, no]),
            ..dialog
        });
    }

    fn give_verdict(&mut self, verdict: Verdict, request: ApprovalRequest) {
        let id = request.call_id.clone();
        match (verdict, request.permit.clone()) {
            (Verdict::Session, Some(permit)) => self.answer(&id, Answer::Permit(permit)),
            (Verdict::Always, Some(permit)) => self.edit_rule(request, permit, String::new()),
            (Verdict::Once | Verdict::Session | Verdict::Always, _) => self.answer(&id, Answer::Yes),
            (Verdict::No, _) => self.answer(&id, Answer::No),
            (Verdict::NoBecause, _) => {
                let dialog =
                    Dialog::new("Why not, or what should it do instead?", Vec::new(), |app, reply| match reply {
                        Reply::Typed(why) => {
                            app.answer(&request.call_id, Answer::new(false, Some(why).filter(|why| !why.is_empty())))
                        }
                        _ => app.ask_approval(request, false),
                    });
                self.open(Dialog { call_id: Some(id), ..dialog });
            }
        }
    }

    fn edit_rule(&mut self, request: ApprovalRequest, permit: Permit, problem: String) {
        let (title, rule, call_id) = match &permit {
            Permit::Edits(glob) => ("Always allow edits to files that match:", glob.clone(), request.call_id.clone()),
            Permit::Commands(rules) => {
                ("Always allow commands that start with:", rules.join("; "), request.call_id.clone())
            }
            Permit::Line(_) => return,
        };
        let mut dialog = Dialog::new(title, Vec::new(), move |app, reply| {
            let edited = match (reply, permit) {
                (Reply::Typed(glob), Permit::Edits(_)) if !glob.is_empty() => Permit::Edits(glob),
                (Reply::Typed(rules), _) if !rules.is_empty() => Permit::Commands(
                    rules.split(';').map(str::trim).filter(|rule| !rule.is_empty()).map(Into::into).collect(),
                ),
                _ => return app.ask_approval(request, false),
            };
            match lathe_commands::save_permit(&edited, &app.site) {
                Ok(saved) => {
                    app.transcript.note(&saved);
                    // A session reads it from the settings, so that it also ends with them.
                    app.order(Order::Reload);
                    app.answer(&request.call_id, if app.is_session { Answer::Yes } else { Answer::Permit(edited) });
                }
                Err(failure) => app.edit_rule(request, edited, failure.message),
            }
        });
        dialog.typed.set(&rule);
        let note = if problem.is_empty() {
            "It is saved in your own settings, for every project. * stands for any text.".into()
        } else {
            problem
        };
        self.open(Dialog { note, call_id: Some(call_id), ..dialog });
    }

    pub(super) fn ask_question(&mut self, id: String, question: Question) {
        let Question { text, options, takes_several } = question.clone();
        let labels = options.iter().map(String::as_str).chain(["Something else…"]);
        let choices = labels.map(|label| Choice::new(label.replace('\n', " "), "")).collect();
        let (marks, call_id) = (takes_several.then(|| vec![false; options.len()]), Some(id.clone()));
        let dialog = Dialog::new(text, choices, move |app, reply| {
            let chosen = match reply {
                Reply::Picked(at) => vec![at],
                Reply::Several(places) => places,
                Reply::Typed(words) => return app.answer(&id, Answer::Words(words)),
                Reply::Cancelled => return app.interrupt_turn(),
            };
            match chosen.iter().map(|at| options.get(*at).cloned()).collect::<Option<Vec<_>>>() {
                Some(words) => app.answer(&id, Answer::Words(words.join("; "))),
                None => {
                    let call_id = Some(id.clone());
                    let dialog = Dialog::new(question.text.clone(), Vec::new(), |app, reply| match reply {
                        Reply::Typed(words) if !words.is_empty() => app.answer(&id, Answer::Words(words)),
                        _ => app.ask_question(id, question),
                    });
                    app.open(Dialog { call_id, ..dialog });
                }
            }
        });
        self.open(Dialog { marks, call_id, is_quick: true, own_words: Some("answers with these words"), ..dialog });
    }

    pub(super) fn ask_about_plan(&mut self, plan: String, is_edited: bool) {
        let is_freer = |mode: &ApprovalMode| {
            matches!(mode, ApprovalMode::Bypass | ApprovalMode::Autopilot | ApprovalMode::FullAuto)
        };
        let modes = [self.free_mode.filter(is_freer).unwrap_or(ApprovalMode::AutoEdit), ApprovalMode::Interactive];
        let choices = vec![
            Choice::new(format!("Yes, in {} mode", modes[0]), ""),
            Choice::new("Yes, and ask before each edit", ""),
            Choice::new("Edit the plan first", ""),
            Choice::new("No, keep planning", ""),
        ];
        let dialog = Dialog::new("Go ahead with this plan?", choices, move |app, reply| match reply {
            Reply::Picked(at @ (0 | 1)) => {
                app.set_mode(modes[at]);
                app.say(match is_edited {
                    true => Draft::quoting("Carry out this version of the plan:\n\n", "[edited plan]", plan),
                    false => String::from("Carry out the plan.").into(),
                });
            }
            Reply::Picked(2) => match app.edit_outside(&plan).filter(|edited| edited.trim() != plan.trim()) {
                Some(edited) if edited.trim().is_empty() => {}
                Some(edited) => {
                    app.transcript.add(crate::view::markdown::rows(&edited, app.transcript.width));
                    app.ask_about_plan(edited, true);
                }
                None => app.ask_about_plan(plan, is_edited),
            },
            Reply::Typed(words) => app.say(words.into()),
            _ => {}
        });
        self.open(Dialog { own_words: Some("sends this, and planning goes on"), yes_and_no: Some([0, 3]), ..dialog });
    }
}
