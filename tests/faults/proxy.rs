//! A proxy between the nodes and their brokers, which drops replies or delays requests on demand.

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

/// A Kafka request begins with its length, followed by its API key.
const LENGTH_BYTES: usize = 4;
const PRODUCE: [u8; 2] = [0, 0];
const LOG_TOPIC: &[u8] = b".tillroll.log";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum ProxyFault {
    #[default]
    None,
    /// Drops one in this many replies to produce requests.
    DropSomeReplies(u32),
    /// Stores every append to this partition of the log, but drops the reply.
    DropRepliesFor(Partition),
    /// Holds back the next append to this partition of the log until the fault is changed.
    DelayOneAppendTo(Partition),
}

#[derive(Default)]
struct Shared {
    fault: watch::Sender<ProxyFault>,
    /// How many requests the current fault has affected.
    hits: AtomicU64,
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

    /// Replaces the current fault, and returns how many requests the old one affected.
    pub fn set_fault(&self, fault: ProxyFault) -> u64 {
        self.shared.fault.send_replace(ProxyFault::None);
        let hits = self.shared.hits.swap(0, Ordering::SeqCst);
        self.shared.fault.send_replace(fault);
        hits
    }

    /// Waits until the current fault has affected this many requests.
    pub async fn wait_for_hits(&self, count: u64) {
        let hits = async || self.shared.hits.load(Ordering::SeqCst);
        crate::support::eventually(hits, |hits| *hits >= count).await;
    }
}

/// Relays one request at a time, as a broker serves them. To drop a reply, it closes the connection, because TCP never
/// loses data from the middle of a stream.
async fn relay(mut client: TcpStream, kafka_port: u16, shared: Arc<Shared>) -> io::Result<()> {
    let mut broker = TcpStream::connect((Ipv4Addr::LOCALHOST, kafka_port)).await?;
    client.set_nodelay(true).and(broker.set_nodelay(true))?;
    let (mut fault, mut unrequested) = (shared.fault.subscribe(), [0]);
    loop {
        let request = tokio::select! {
            request = read_frame(&mut client) => request?,
            // The broker has hung up.
            _ = broker.peek(&mut unrequested) => return Ok(()),
        };
        let is_produce = request[LENGTH_BYTES..].starts_with(&PRODUCE);
        let appends_to = is_produce.then(|| log_partition(&request)).flatten();
        let count_hit = || shared.hits.fetch_add(1, Ordering::SeqCst);

        let delay = appends_to.map(ProxyFault::DelayOneAppendTo);
        if delay == Some(*fault.borrow()) && count_hit() == 0 {
            let _ = fault.wait_for(|now| Some(*now) != delay).await;
        }
        broker.write_all(&request).await?;
        let reply = read_frame(&mut broker).await?;
        let is_dropped = match *fault.borrow() {
            ProxyFault::DropSomeReplies(one_in) => is_produce && rand::random_ratio(1, one_in),
            ProxyFault::DropRepliesFor(partition) => appends_to == Some(partition),
            ProxyFault::None | ProxyFault::DelayOneAppendTo(_) => false,
        };
        if is_dropped {
            count_hit();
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
