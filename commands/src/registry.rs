//! The list of commands, so that any of them can wait in a mailbox or travel between nodes.

use serde::{Deserialize, Serialize};
use tillroll_events::{Route, SettledId};

use crate::{
    Command, Refusal, Shop, access, archive, buyers, claims, coupons, discounts, exceptions, flash,
    fulfilment, mail, orders, packets, payments, pricing, refunds, stock, subscriptions, usage, venues,
    wallets, webhooks,
};

/// A command on the list.
pub trait Listed: Command + Send {
    const NAME: &str;

    fn wrap(self) -> AnyCommand;
    fn wrap_reply(reply: Self::Reply) -> AnyReply;
    fn unwrap_reply(reply: AnyReply) -> Option<Self::Reply>;
}

/// Whoever can carry out any command on the list.
pub(crate) trait Executor {
    fn execute<C: Listed>(self, command: C) -> Result<C::Reply, Refusal>;
}

macro_rules! commands {
    ($($noun:ident: $($name:ident),+;)+) => {
        #[derive(Debug, Clone, Serialize, Deserialize)]
        pub enum AnyCommand {
            $($($name(Box<$noun::$name>),)+)+
        }

        #[derive(Debug, Clone, Serialize, Deserialize)]
        pub enum AnyReply {
            $($($name(Box<<$noun::$name as Command>::Reply>),)+)+
        }

        impl AnyCommand {
            pub(crate) fn route(&self) -> Route {
                match self {
                    $($(Self::$name(command) => command.route(),)+)+
                }
            }

            pub(crate) fn names(&self, shop: &Shop) -> Vec<SettledId> {
                match self {
                    $($(Self::$name(command) => command.names(shop),)+)+
                }
            }

            pub(crate) fn hand_to(self, executor: impl Executor) -> Result<AnyReply, Refusal> {
                match self {
                    $($(Self::$name(command) => executor.execute(*command).map($noun::$name::wrap_reply),)+)+
                }
            }
        }

        $($(impl Listed for $noun::$name {
            const NAME: &str = stringify!($name);

            fn wrap(self) -> AnyCommand {
                AnyCommand::$name(Box::new(self))
            }

            fn wrap_reply(reply: Self::Reply) -> AnyReply {
                AnyReply::$name(Box::new(reply))
            }

            fn unwrap_reply(reply: AnyReply) -> Option<Self::Reply> {
                match reply {
                    AnyReply::$name(reply) => Some(*reply),
                    _ => None,
                }
            }
        })+)+
    };
}

commands! {
    access: IssueKey, RevokeKey, SetSwitch, GetKeys;
    stock: PutProduct, GetProduct, AdjustStock, WasAdjusted, HoldStock, ReserveStock,
        GetReservation, SettleReservation;
    flash: CreateFlashSale, GetFlashSale, SteerFlashSale, AddFlashItem, GetFlashItem, SteerFlashItem,
        RaiseFlashQuantity, ListFlashItem, HoldFlashUnits, ScreenWishes, GetChallenge;
    discounts: CreateDiscount, GetDiscount, StartActivity, SteerDiscount, RaiseLimits, AddProduct, RemoveProduct,
        GetDiscountProducts, CoverProducts;
    venues: CreateVenue, GetVenue, EndVenue, GetVenueProducts, WithdrawProduct, PlanVenueChange, CommitVenueChange,
        RejectProposals;
    claims: Propose;
    coupons: CreateCoupon, GetCoupon, SteerCoupon, RaiseCoupon, ClaimCoupon, FindCode, FileCode, MakeCodes,
        AdoptCodes, SteerCodeBatch, GetCodeBatches, GetCodes;
    usage: HoldOffer;
    pricing: GetShelves, CheckDiscount, CheckCoupon;
    orders: BeginCheckout, ReuseOrder, CheckFlashBuyer, PlaceOrder, BarOrders, GetOrder, CancelOrder, ExpireOrder;
    payments: StartPayment, PayCallback, RecordStray, RecordClosing;
    refunds: Refund, RecordRefundResult, RefundCallback;
    fulfilment: ShipOrder, RecordSupply;
    exceptions: GetException, RetryException, ResolveException, RecordReturn;
    wallets: GetWallet, CreditWallet;
    packets: SendPacket, ClaimPacket, GetPacket, ExpirePacket;
    buyers: GetBuyer, ClearFlag;
    subscriptions: GetSubscription, GetSubscriptions, CancelSubscription, SetMandate, GiveNotice, Renew, RecordDecline;
    webhooks: AddEndpoint, GetEndpoints, SwitchEndpoint, GetDispatched, QueueDeliveries, RecordAttempt, GetDelivery,
        Redeliver;
    mail: ReceiveMessage;
    archive: RaiseHorizon;
}
