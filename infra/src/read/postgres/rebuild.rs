//! A rebuild fills a schema of its own, which is deleted when it ends, however it ends.

use deadpool_postgres::{ClientWrapper, Object};
use parking_lot::Mutex;
use tokio_postgres::Error;

use super::switch::{Switch, rename_format_1_discounts, shapes};
use super::{Postgres, has_schema};
use crate::read::database::{Catalogue, Database};
use crate::read::store::{Found, is_caught_up};

pub struct Rebuild {
    /// The tables that take the rows once they have caught up.
    pub live: Catalogue,
    /// A connection whose advisory lock says that the rebuild's schema is in use. It ends with the process.
    in_use: Mutex<Option<ClientWrapper>>,
}

impl Postgres {
    /// The store that a rebuild of this one fills.
    pub(super) fn beside(&self) -> Self {
        let rebuild = Rebuild { live: self.catalogue.clone(), in_use: Mutex::default() };
        let catalogue = self.catalogue.named(self.rebuild_schema());
        Self { server: self.server.clone(), catalogue, rebuild: Some(rebuild) }
    }

    /// No namespace has a tilde, so this is no other shop's schema.
    fn rebuild_schema(&self) -> String {
        format!("{}~rebuild", self.schema().name)
    }

    pub(super) async fn try_mark_in_use(&self, client: Object, rebuild: &Rebuild) -> Result<(), Error> {
        let client = Object::take(client);
        let lock = "SELECT pg_advisory_lock_shared(hashtext('tillroll'), hashtext($1))";
        client.execute(lock, &[&self.schema().name]).await?;
        *rebuild.in_use.lock() = Some(client);
        Ok(())
    }

    /// Drops the rebuild's schema, and says whether it is gone.
    pub(super) async fn try_discard(&self, client: &mut Object, even_if_in_use: bool) -> Result<bool, Error> {
        let schema = self.rebuild_schema();
        if !has_schema(client, &schema).await? {
            return Ok(true);
        }
        let transaction = self.exclusively(client).await?;
        let lock = "SELECT pg_try_advisory_xact_lock(hashtext('tillroll'), hashtext($1))";
        if !even_if_in_use && !transaction.query_one(lock, &[&schema]).await?.try_get::<_, bool>(0)? {
            return Ok(false);
        }
        transaction.batch_execute(&format!("DROP SCHEMA IF EXISTS \"{schema}\" CASCADE")).await?;
        transaction.commit().await.map(|()| true)
    }

    /// Does nothing unless these tables, which another rebuild may share, have caught up.
    pub(super) async fn try_switch(
        &self,
        client: &mut Object,
        live: &Catalogue,
        ends: &[i64],
    ) -> Result<bool, Error> {
        let (transaction, rebuilt) = (self.exclusively(client).await?, self.schema());
        if !matches!(self.find(&transaction).await?, Found::At(cursors) if is_caught_up(&cursors, ends)) {
            return Ok(false);
        }
        transaction
            .batch_execute(&format!("LOCK {} IN EXCLUSIVE MODE", self.catalogue.checkpoints()))
            .await?;
        let script = if has_schema(&transaction, &live.schema.name).await? {
            transaction.batch_execute(&rename_format_1_discounts(&live.schema)).await?;
            let (old, new) =
                (shapes(&transaction, &live.schema).await?, shapes(&transaction, rebuilt).await?);
            format!(
                "{} DROP SCHEMA \"{}\" CASCADE",
                Switch { live, old, rebuilt, new }.script(),
                rebuilt.name
            )
        } else {
            let indexes = self.catalogue.create_indexes();
            format!("{indexes} ALTER SCHEMA \"{}\" RENAME TO \"{}\"", rebuilt.name, live.schema.name)
        };
        transaction.batch_execute(&script).await?;
        transaction.commit().await.map(|()| true)
    }
}
