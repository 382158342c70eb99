"""Creating the topics that are missing."""

from collections.abc import Iterable, Mapping

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from wireshift.pipelines.errors import UserError
from wireshift.pipelines.kafka.connection import Unreachable, admin_client
from wireshift.schemas.settings.root import Settings


async def ensure_topics(
    settings: Settings, names: Iterable[str], *, partitions: int | None = None, config: Mapping[str, str] = {}
) -> dict[str, int]:
    """Each topic's number of partitions. One that exists is left as it is, and needs no right to create topics."""
    wanted = set(names)
    async with admin_client(settings) as admin:
        if missing := wanted - set(await admin.list_topics()):
            replicas = settings.topics.replicas or min(3, len((await admin.describe_cluster())["brokers"]))
            config = {"min.insync.replicas": str(replicas // 2 + 1 if replicas > 2 else 1), **config}
            count = partitions or settings.topics.partitions
            await _create(admin, [NewTopic(name, count, replicas, topic_configs=config) for name in sorted(missing)])
        return await _partition_counts(admin, wanted)


async def _create(admin: AIOKafkaAdminClient, topics: list[NewTopic]) -> None:
    for name, code, message in (await admin.create_topics(topics)).topic_errors:
        if errors.for_code(code) not in (errors.NoError, errors.TopicAlreadyExistsError):
            raise _fault(f"cannot create the topic {name}", code, message)


@retry(retry=retry_if_exception_type(Unreachable), stop=stop_after_delay(30), wait=wait_fixed(0.05), reraise=True)
async def _partition_counts(admin: AIOKafkaAdminClient, names: set[str]) -> dict[str, int]:
    """A new topic takes a moment to reach the brokers' metadata."""
    counts = {}
    for topic in await admin.describe_topics(sorted(names)) if names else []:
        if topic["error_code"]:
            raise _fault(f"the topic {topic['topic']} is not ready", topic["error_code"])
        counts[topic["topic"]] = len(topic["partitions"])
    return counts


def _fault(what: str, code: int, message: str | None = None) -> UserError:
    """A busy cluster is no reason for a running worker to exit."""
    error = errors.for_code(code)
    return (Unreachable if error.retriable else UserError)(f"{what}: {message or error.__name__}")
