//! The reply to a request that a seller may only apply for.

use aide::OperationOutput;
use aide::generate::GenContext;
use aide::openapi::{self, Operation};
use axum::response::{IntoResponse, Response};
use tillroll_commands::Saga;
use tillroll_commands::applications::OrApplied;
use tillroll_infra::Engine;
use tillroll_projections::ApplicationView;

use super::{Reply, Responses};

type Accepted = Reply<202, ApplicationView>;

/// The usual reply, or 202 with an application.
pub enum OrAccepted<R> {
    Done(R),
    Accepted(Box<Accepted>),
}

impl<R> OrAccepted<R> {
    pub fn new(saga: &Saga<Engine>, outcome: OrApplied<R>) -> Self {
        match outcome {
            OrApplied::Done(reply) => Self::Done(reply),
            OrApplied::Applied(application) => {
                Self::Accepted(Box::new(Reply::with_position(saga, application.inner().into())))
            }
        }
    }
}

impl<R: IntoResponse> IntoResponse for OrAccepted<R> {
    fn into_response(self) -> Response {
        match self {
            Self::Done(reply) => reply.into_response(),
            Self::Accepted(reply) => reply.into_response(),
        }
    }
}

impl<R: OperationOutput> OperationOutput for OrAccepted<R> {
    type Inner = R::Inner;

    fn operation_response(context: &mut GenContext, operation: &mut Operation) -> Option<openapi::Response> {
        R::operation_response(context, operation)
    }

    fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Responses {
        [R::inferred_responses(context, operation), Accepted::inferred_responses(context, operation)].concat()
    }
}
