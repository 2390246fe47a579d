//! Kafka with ACLs and SASL over TLS, and PostgreSQL and Redis over TLS, all signed by a private CA.

use std::path::Path;
use std::process::Command;

use crate::support::*;

const PASSWORD: &str = "right-horse-battery";
const WRONG_PASSWORD: &str = "wrong-horse-battery";

/// The environment variables for connecting to the services, named without the `TILLROLL_` prefix.
struct Access(Vec<(&'static str, String)>);

impl Access {
    fn to(services: &Namespace, ca: &str) -> Self {
        Self(vec![
            ("KAFKA", services.kafka.clone()),
            ("KAFKA_CA", ca.into()),
            ("KAFKA_USER", "tillroll".into()),
            ("KAFKA_PASSWORD", PASSWORD.into()),
            ("POSTGRES", format!("{}&sslrootcert={ca}", services.postgres.replace("require", "verify-full"))),
            ("REDIS", format!("{}?ssl_ca_certs={ca}", services.redis)),
        ])
    }

    fn without(&self, name: &str) -> Self {
        Self(self.0.iter().filter(|(each, _)| *each != name).cloned().collect())
    }

    fn with(&self, name: &'static str, value: &str) -> Self {
        Self([self.without(name).0, vec![(name, value.into())]].concat())
    }

    fn replacing(&self, name: &'static str, old: &str, new: &str) -> Self {
        let (_, value) = self.0.iter().find(|(each, _)| *each == name).unwrap();
        self.with(name, &value.replace(old, new))
    }

    fn command(&self, subcommand: &str) -> Command {
        let mut command = tillroll();
        command.arg(subcommand).envs(self.0.iter().map(|(name, value)| (format!("TILLROLL_{name}"), value)));
        command
    }

    async fn verify(&self) -> ProcessOutput {
        Process::run(&mut self.command("verify")).await
    }
}

/// These checks share one test, because the services take longer to start than the checks take to run.
#[tokio::test]
async fn a_shop_runs_on_services_that_demand_tls_and_a_password() {
    let services = Services::new(1).secured(PASSWORD).with_acls();
    services.start(&[]).await;
    let (folder, storage) = (services.folder().await, services.storage().await);
    let ca = folder.join("tls/ca.pem").display().to_string();
    let access = Access::to(storage.namespace().unwrap(), &ca);

    join_all(documented_acls().iter().map(async |command| services.acls(&words(command)).await)).await;
    an_order_reaches_every_store(&access).await;
    a_user_who_is_allowed_less_is_refused(&services, &access).await;
    other_ways_in_work_too(&access, &ca, &folder).await;
    the_system_trust_store_is_used_where_no_ca_is_named(&access, storage.namespace().unwrap(), &ca).await;
    each_mistake_is_named_and_no_password_is(&access, storage.namespace().unwrap(), &ca, &folder).await;
}

fn words(command: &str) -> Vec<&str> {
    command.split_whitespace().collect()
}

/// The arguments of the manual's commands.
fn documented_acls() -> Vec<String> {
    let page = std::fs::read_to_string("docs/operations.md").unwrap().replace("\\\n", "");
    let commands = page.lines().filter_map(|line| line.strip_prefix(r#"kafka-acls.sh "${as_admin[@]}""#));
    commands.map(String::from).collect()
}

async fn a_user_who_is_allowed_less_is_refused(services: &Services, access: &Access) {
    let all_but_settings = "--add --allow-principal User:tillroll --resource-pattern-type prefixed --topic blind. \
        --operation Create --operation Read --operation Write";
    services.acls(&words(all_but_settings)).await;
    let causes =
        [("blind", ["blind.tillroll.log", "DescribeConfigs"]), ("barred", ["barred.tillroll.log", "ACLs"])];
    join_all(causes.map(async |(namespace, cause)| {
        let mut server = Server::launch(&mut access.with("NAMESPACE", namespace).command("serve"));
        assert_contains_all(&server.process.finish().await.failed(), &cause);
    }))
    .await;
}

/// Runs the server as a cluster node, because that uses the most topics and groups.
async fn an_order_reaches_every_store(access: &Access) {
    let node = access.with("LOG", "debug").with("CLUSTER_SECRET", IN_CLUSTER.1);
    let mut server = Server::launch(&mut node.command("serve"));
    server.wait_for("/readyz").await;
    let shop = Client::new(&server, ADMIN_KEY);
    shop.add_product("mug", 1_000, 5).await;
    let order = shop.paid_order(cart("ann", &[("mug", 1)])).await;

    assert_eq!(ids(&shop.list_of(1, "/v1/orders").await), [order.id()]);
    eventually(async || access.verify().await.succeeded(), |report| report.matches(" lag 0").count() == 3)
        .await;
    assert!(!server.process.stderr().contains(PASSWORD), "the password is in the log");
}

async fn other_ways_in_work_too(access: &Access, ca: &str, folder: &Path) {
    let in_file = |name: &str, secret: &str| {
        std::fs::write(folder.join(name), format!("{secret}\n")).unwrap();
        folder.join(name).display().to_string()
    };
    let redis = &access.0.iter().find(|(name, _)| *name == "REDIS").unwrap().1;
    for access in [
        access.with("KAFKA_SASL", "plain"),
        access.with("KAFKA_SASL", "SCRAM-SHA-256"),
        access.without("KAFKA_PASSWORD").with("KAFKA_PASSWORD_FILE", &in_file("password", PASSWORD)),
        access.without("REDIS").with("REDIS_FILE", &in_file("redis-url", redis)),
        access.replacing("POSTGRES", "127.0.0.1", "localhost").replacing(
            "POSTGRES",
            "verify-full",
            "verify-ca",
        ),
        access.replacing("POSTGRES", &format!("verify-full&sslrootcert={ca}"), "prefer"),
    ] {
        access.verify().await.succeeded();
    }
}

async fn the_system_trust_store_is_used_where_no_ca_is_named(
    access: &Access,
    services: &Namespace,
    ca: &str,
) {
    let access = access.without("KAFKA_CA").with("KAFKA_TLS", "true");
    let access = access.with("POSTGRES", &services.postgres).with("REDIS", &services.redis);
    Process::run(access.command("verify").env("SSL_CERT_FILE", ca)).await.succeeded();
}

async fn each_mistake_is_named_and_no_password_is(
    access: &Access,
    services: &Namespace,
    ca: &str,
    folder: &Path,
) {
    let key = folder.join("tls/ca.key").display().to_string();
    let untrusted = "certificate verify failed";
    let mistakes: &[(Access, &[&str])] = &[
        (access.with("KAFKA_PASSWORD", WRONG_PASSWORD), &["Kafka", "Authentication failed"]),
        (access.without("KAFKA_CA").with("KAFKA_TLS", "true"), &["Kafka", untrusted]),
        (access.replacing("KAFKA", "127.0.0.1", "localhost"), &["Kafka", untrusted]),
        (access.without("KAFKA_CA"), &["Kafka", "--kafka-tls"]),
        (access.without("KAFKA_USER").without("KAFKA_PASSWORD"), &["Kafka", "--kafka-user"]),
        (access.without("KAFKA_PASSWORD"), &["needs TILLROLL_KAFKA_PASSWORD"]),
        (access.without("KAFKA_USER"), &["need --kafka-user"]),
        (access.with("KAFKA_CA", &key), &[&key, "no certificate"]),
        (
            access.replacing("POSTGRES", PASSWORD, WRONG_PASSWORD),
            &["PostgreSQL", "password authentication failed"],
        ),
        (access.with("POSTGRES", &services.postgres), &["PostgreSQL", untrusted]),
        (access.replacing("POSTGRES", "127.0.0.1", "localhost"), &["PostgreSQL", "hostname mismatch"]),
        (access.replacing("POSTGRES", "verify-full", "prefer"), &["PostgreSQL", "sslmode must be"]),
        (access.replacing("REDIS", PASSWORD, WRONG_PASSWORD), &["Redis", "password"]),
        (access.with("REDIS", &services.redis), &["Redis", untrusted]),
        (access.replacing("REDIS", ca, "/no/such.pem"), &["/no/such.pem", "No such file"]),
    ];
    join_all(mistakes.iter().map(async |(access, cause)| {
        let complaint = Server::launch(&mut access.command("serve")).process.finish().await.failed();
        assert_contains_all(&complaint, cause);
        assert!(!complaint.contains("horse-battery"), "a password is in: {complaint}");
    }))
    .await;
}
