//! The requests that we send, and the versions of each that we can fill in and read.

use std::ops::RangeInclusive;
use std::time::Duration;

use kafka_protocol::messages::*;
use kafka_protocol::protocol::Request;

pub trait Api: Request<Response: Send + 'static> + Send + Sync + 'static {
    const NAME: &str;
    const SPOKEN: RangeInclusive<i16>;

    /// How long the broker wants to hear nothing more on this connection (KIP-219).
    fn throttle(_: &Self::Response) -> Duration {
        Duration::ZERO
    }
}

macro_rules! apis {
    ($($request:ident: $versions:expr,)*) => {$(
        impl Api for $request {
            const NAME: &str = stringify!($request);
            const SPOKEN: RangeInclusive<i16> = $versions;

            fn throttle(response: &Self::Response) -> Duration {
                Duration::from_millis(response.throttle_time_ms.try_into().unwrap_or(0))
            }
        }
    )*};
}

apis! {
    // Later versions add nothing that we use, and not every server can decline one properly.
    ApiVersionsRequest: 2..=2,
    // Only librdkafka sends it. We ask whether the broker would take it.
    ConsumerGroupHeartbeatRequest: 1..=1,
    CreateAclsRequest: 1..=3,
    CreatePartitionsRequest: 0..=3,
    CreateTopicsRequest: 2..=7,
    DeleteAclsRequest: 1..=3,
    DescribeAclsRequest: 1..=3,
    DescribeClusterRequest: 0..=1,
    DescribeConfigsRequest: 1..=4,
    // Version 3 brought our rights, and version 6 withholds them for a group that does not exist.
    DescribeGroupsRequest: 3..=5,
    DescribeProducersRequest: 0..=0,
    FetchRequest: 4..=16,
    FindCoordinatorRequest: 1..=6,
    IncrementalAlterConfigsRequest: 0..=1,
    // Version 4 brought the group's state.
    ListGroupsRequest: 4..=5,
    ListOffsetsRequest: 2..=9,
    // Before version 4, a request could not forbid the creation of topics.
    MetadataRequest: 4..=12,
    // Version 10 of these two names topics by id alone.
    OffsetCommitRequest: 2..=9,
    OffsetFetchRequest: 2..=9,
    OffsetForLeaderEpochRequest: 2..=4,
    ProduceRequest: 3..=13,
}
