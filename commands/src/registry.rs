//! The list of commands, so that any of them can wait in a mailbox or travel between nodes.

use serde::{Deserialize, Serialize};
use tillroll_events::{RequestKey, Route, SavedReply, SettledId};

use crate::receipts::{Saveable, ScopedKey};
use crate::{
    Command, Refusal, Shop, access, archive, buyers, claims, clock, coupons, discounts, exceptions, flash,
    fulfilment, mail, orders, packets, payments, pricing, refunds, rules, stock, subscriptions, usage,
    venues, wallets, webhooks,
};

/// A command on the list.
pub trait Listed: Command + Send {
    const NAME: &str;

    fn wrap(self) -> AnyCommand;
    fn wrap_reply(reply: Self::Reply) -> AnyReply;
    fn unwrap_reply(reply: AnyReply) -> Option<Self::Reply>;

    /// What a receipt keeps of the reply, if the command is [`Keyed`].
    fn save_reply(_: &Self::Reply) -> Option<SavedReply> {
        None
    }

    fn restore_reply(&self, _: &SavedReply, _: &Shop) -> Option<Self::Reply> {
        None
    }
}

/// A command that can be sent under an idempotency key.
pub trait Keyed: Listed<Reply: Saveable> {}

/// Whoever can carry out any command on the list.
pub(crate) trait Executor {
    fn execute<C: Listed>(self, command: C) -> Result<C::Reply, Refusal>;
}

macro_rules! commands {
    ($($noun:ident: $($name:ident $(($keyed:ident))?),+;)+) => {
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

            /// What the command looks up, and what an earlier success under its key created.
            pub(crate) fn names(&self, shop: &Shop, key: Option<RequestKey>) -> Vec<SettledId> {
                let (mut named, addressee) = match self {
                    $($(Self::$name(command) => (command.names(shop), key.map(|_| command.addressee(shop))),)+)+
                };
                let key = key.zip(addressee).map(|(key, addressee)| ScopedKey::new(key, addressee));
                named.extend(key.and_then(|key| shop.receipts.created_under(key)));
                named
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

            $(
                fn save_reply(reply: &Self::Reply) -> Option<SavedReply> where Self: $keyed {
                    Some(reply.save())
                }

                fn restore_reply(&self, saved: &SavedReply, shop: &Shop) -> Option<Self::Reply> {
                    Saveable::restore(saved, shop, &self.names(shop))
                }
            )?
        }

        $(impl $keyed for $noun::$name {})?)+)+
    };
}

commands! {
    access: IssueKey(Keyed), RevokeKey(Keyed), SetSwitch(Keyed), GetKeys;
    stock: PutProduct(Keyed), GetProduct, AdjustStock(Keyed), ImportStockRow, HoldStock, ReserveStock(Keyed),
        GetReservation, SettleReservation(Keyed), CheckCatalogue;
    flash: CreateFlashSale(Keyed), GetFlashSale, SteerFlashSale(Keyed), AddFlashItem(Keyed), GetFlashItem,
        SteerFlashItem(Keyed), RaiseFlashQuantity(Keyed), ListFlashItem, HoldFlashUnits, ScreenWishes,
        GetChallenge, GetSaleRoom;
    discounts: CreateDiscount(Keyed), GetDiscount, StartActivity(Keyed), SteerDiscount(Keyed),
        RaiseLimits(Keyed), AddProduct(Keyed), RemoveProduct(Keyed), GetDiscountProducts, CoverProducts;
    venues: CreateVenue(Keyed), GetVenue, EndVenue(Keyed), GetVenueProducts, WithdrawProduct(Keyed),
        PlanVenueChange, CommitVenueChange(Keyed), RejectProposals;
    claims: Propose;
    coupons: CreateCoupon(Keyed), GetCoupon, SteerCoupon(Keyed), RaiseCoupon(Keyed), ClaimCoupon(Keyed),
        FindCode, FileCode, MakeCodes(Keyed), AdoptCodes(Keyed), SteerCodeBatch(Keyed), GetCodeBatches,
        GetCodes;
    usage: HoldOffer;
    pricing: GetShelves, CheckDiscount, CheckCoupon;
    orders: BeginCheckout, ReuseOrder, CheckFlashBuyer, PlaceOrder, BarOrders, GetOrder, CancelOrder(Keyed),
        FindOpenOrder, CheckCartBuyer, ExpireOrder;
    payments: StartPayment(Keyed), PayCallback, RecordStray, RecordClosing;
    refunds: Refund(Keyed), RecordRefundResult, RefundCallback;
    fulfilment: ShipOrder(Keyed), RecordSupply, RecordCancellation;
    exceptions: GetException, RetryException(Keyed), ResolveException(Keyed), RecordReturn;
    wallets: GetWallet, CreditWallet(Keyed);
    packets: SendPacket(Keyed), ClaimPacket(Keyed), GetPacket, ExpirePacket;
    buyers: GetBuyer, ClearFlag(Keyed);
    subscriptions: GetSubscription, GetSubscriptions, CancelSubscription(Keyed), SetMandate(Keyed),
        GiveNotice, Renew, RecordDecline;
    webhooks: AddEndpoint(Keyed), GetEndpoints, DisableEndpoint(Keyed), EnableEndpoint(Keyed),
        CountPartitions, GetDispatched, QueueDeliveries, RecordAttempt, GetDelivery, Redeliver(Keyed);
    rules: GetRules, ProposeRules, PrepareRules, AdoptRules;
    mail: ReceiveMessage;
    archive: MoveHorizon;
    clock: NoteClock, RepairDates;
}
