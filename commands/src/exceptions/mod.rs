//! The exception list. An exception lives on the route of its order.

use std::collections::BTreeMap;

use tillroll_events::{
    Event, Exception, ExceptionEvent, ExceptionId, ExceptionKind, ExceptionStatus, Money, Provider, RefundId,
    Route,
};

use crate::{Context, Shop};

/// What an exception is about. The same trouble, reported again, raises nothing new.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Subject {
    pub(crate) kind: ExceptionKind,
    pub(crate) order_id: String,
    pub(crate) provider: Option<Provider>,
    pub(crate) transaction_id: Option<String>,
    pub(crate) refund_id: Option<RefundId>,
}

#[derive(Default)]
pub(crate) struct Exceptions {
    by_id: BTreeMap<ExceptionId, Exception>,
    by_subject: BTreeMap<Subject, ExceptionId>,
}

impl Exceptions {
    pub(crate) fn apply(&mut self, event: &ExceptionEvent) {
        let (ExceptionEvent::Raised(exception) | ExceptionEvent::Resolved(exception)) = event;
        let Exception { id, kind, order_id, provider, transaction_id, refund_id, .. } =
            Exception::clone(exception);
        self.by_subject.insert(Subject { kind, order_id, provider, transaction_id, refund_id }, id);
        self.by_id.insert(id, Exception::clone(exception));
    }
}

impl Subject {
    pub(crate) fn raise(
        self,
        amount: Money,
        detail: String,
        route: Route,
        shop: &Shop,
        context: &mut Context,
    ) -> Option<Event> {
        if shop.exceptions.by_subject.contains_key(&self) {
            return None;
        }
        let Self { kind, order_id, provider, transaction_id, refund_id } = self;
        let exception = Exception {
            id: context.mint(route),
            kind,
            status: ExceptionStatus::Open,
            order_id,
            provider,
            transaction_id,
            refund_id,
            amount,
            detail,
            raised_at: context.now,
            resolved_at: None,
        };
        Some(ExceptionEvent::Raised(Box::new(exception)).into())
    }

    /// Closes its exception, if it has an open one.
    pub(crate) fn resolve(&self, shop: &Shop, context: &Context) -> Option<Event> {
        let exception = &shop.exceptions.by_id[shop.exceptions.by_subject.get(self)?];
        let resolved = Exception {
            status: ExceptionStatus::Resolved,
            resolved_at: Some(context.now),
            ..exception.clone()
        };
        (exception.status == ExceptionStatus::Open)
            .then(|| ExceptionEvent::Resolved(Box::new(resolved)).into())
    }
}
