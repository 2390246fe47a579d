//! Stands between the nodes and their brokers, and loses or delays what it is told to.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tillroll_events::Partition;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::support::PORTS_PER_BROKER;

/// A request begins with its length, and then says what kind it is.
const LENGTH_BYTES: usize = 4;
const PRODUCE: [u8; 2] = [0, 0];
const LOG_TOPIC: &[u8] = b".tillroll.log";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Mischief {
    #[default]
    None,
    /// Of the replies to any producer, one in this many.
    DropSomeReplies(u32),
    /// Every append to this partition of the log lands, and its writer never hears so.
    DropRepliesFor(Partition),
    /// The next append to this partition of the log waits until the mischief is called off.
    DelayOneAppendTo(Partition),
}

#[derive(Default)]
struct Shared {
    mischief: watch::Sender<Mischief>,
    /// How many requests the present mischief has struck.
    victims: AtomicU64,
}

pub struct Proxy {
    shared: Arc<Shared>,
    _listeners: JoinSet<()>,
}

impl Proxy {
    pub async fn start(port: u16, kafka_port: u16, brokers: u16) -> Self {
        let (shared, mut listeners) = (Arc::<Shared>::default(), JoinSet::new());
        for step in (0..brokers).map(|broker| broker * PORTS_PER_BROKER) {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port + step)).await.unwrap();
            let shared = shared.clone();
            listeners.spawn(async move {
                loop {
                    let (client, _) = listener.accept().await.unwrap();
                    tokio::spawn(relay(client, kafka_port + step, shared.clone()));
                }
            });
        }
        Self { shared, _listeners: listeners }
    }

    /// Returns how many requests the last mischief struck.
    pub fn turn_to(&self, mischief: Mischief) -> u64 {
        self.shared.mischief.send_replace(Mischief::None);
        let victims = self.shared.victims.swap(0, Ordering::SeqCst);
        self.shared.mischief.send_replace(mischief);
        victims
    }

    /// Waits until the mischief has struck this many requests.
    pub async fn strikes(&self, count: u64) {
        let victims = async || self.shared.victims.load(Ordering::SeqCst);
        crate::support::eventually(victims, |victims| *victims >= count).await;
    }
}

/// One request at a time, which is how a broker serves a connection too. A reply is dropped with its
/// connection, because TCP loses nothing from the middle of one.
async fn relay(mut client: TcpStream, kafka_port: u16, shared: Arc<Shared>) -> io::Result<()> {
    let mut broker = TcpStream::connect((Ipv4Addr::LOCALHOST, kafka_port)).await?;
    client.set_nodelay(true).and(broker.set_nodelay(true))?;
    let (mut mischief, mut unasked) = (shared.mischief.subscribe(), [0]);
    loop {
        let request = tokio::select! {
            request = read_frame(&mut client) => request?,
            // The broker has hung up.
            _ = broker.peek(&mut unasked) => return Ok(()),
        };
        let is_produce = request[LENGTH_BYTES..].starts_with(&PRODUCE);
        let appends_to = is_produce.then(|| log_partition(&request)).flatten();
        let strike = || shared.victims.fetch_add(1, Ordering::SeqCst);

        let delay = appends_to.map(Mischief::DelayOneAppendTo);
        if delay == Some(*mischief.borrow()) && strike() == 0 {
            let _ = mischief.wait_for(|now| Some(*now) != delay).await;
        }
        broker.write_all(&request).await?;
        let reply = read_frame(&mut broker).await?;
        let is_dropped = match *mischief.borrow() {
            Mischief::DropSomeReplies(one_in) => is_produce && rand::random_ratio(1, one_in),
            Mischief::DropRepliesFor(partition) => appends_to == Some(partition),
            Mischief::None | Mischief::DelayOneAppendTo(_) => false,
        };
        if is_dropped {
            strike();
            return Ok(());
        }
        client.write_all(&reply).await?;
    }
}

async fn read_frame(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let length = stream.read_u32().await?;
    let mut frame = length.to_be_bytes().to_vec();
    frame.resize(LENGTH_BYTES + length as usize, 0);
    stream.read_exact(&mut frame[LENGTH_BYTES..]).await?;
    Ok(frame)
}

/// In versions 9 to 12 of a produce request, the topic's name is followed by a byte that counts its
/// partitions, and then the first one's number. librdkafka sends one partition in each request.
fn log_partition(request: &[u8]) -> Option<Partition> {
    let name_end = request.windows(LOG_TOPIC.len()).position(|name| name == LOG_TOPIC)? + LOG_TOPIC.len();
    u32::from_be_bytes(*request.get(name_end + 1..)?.first_chunk()?).try_into().ok()
}
