//! A whole deployment: a server and its storage. A `Shop` dereferences to its admin's [`Client`].

use std::ops::Deref;

use super::{ADMIN_KEY, Client, Server, Storage};

pub struct Shop {
    // Fields drop in this order, and the server must be gone before its storage is deleted.
    pub server: Server,
    pub storage: Storage,
    admin: Client,
}

impl Shop {
    pub async fn open(storage: Storage, flags: &[&str]) -> Self {
        Self::open_with(storage, flags, &[]).await
    }

    /// Like [`Self::open`], with more environment variables. A restart does not keep them.
    pub async fn open_with(storage: Storage, flags: &[&str], variables: &[(&str, &str)]) -> Self {
        Self::of(Server::start_with(&storage, flags, variables).await, storage)
    }

    pub fn of(server: Server, storage: Storage) -> Self {
        Self { admin: Client::new(&server, ADMIN_KEY), server, storage }
    }

    /// Kills the server.
    pub fn close(self) -> Storage {
        self.storage
    }

    /// Kills the server, if it still runs, and starts another on the same storage.
    pub async fn restart(&mut self, flags: &[&str]) {
        self.server.process.kill();
        self.server = Server::start(&self.storage, flags).await;
        self.admin = Client::new(&self.server, ADMIN_KEY);
    }

    /// A client that does not borrow the shop, for use while its server is being stopped.
    pub fn admin(&self) -> Client {
        self.admin.clone()
    }
}

impl Deref for Shop {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.admin
    }
}
