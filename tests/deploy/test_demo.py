import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_demo_shows_every_sample(kafka):
    env = kafka.env | {"TEST_KAFKA_BROKERS": kafka.address, "WIRESHIFT_WORKER__GROUP": kafka.prefix}
    done = subprocess.run([sys.executable, "-m", "deploy.demo"], cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "event: message_stop" in done.stdout
    summaries = done.stdout.partition("$ wireshift tail summaries")[2]
    assert summaries.count(" demo-") == len(list((ROOT / "examples/streams").rglob("*.sse"))) > 0
