import json
import random
import subprocess
import sys
import time

from tests import tiny


def write_rows(path, count, seed=0):
    chance = random.Random(seed)
    rows = [f"{n}\t{' '.join(chance.choices(tiny.WORDS[:9], k=chance.randint(3, 14)))}\n" for n in range(count)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("id\ttext\n" + "".join(rows))
    return path


def records(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def interrupted(scorer, after=1):
    """Stops the job as Ctrl-C does, after so many batches."""
    calls = iter(range(after))

    def runner(engine, passes):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return engine.run(passes)

    return scorer.through(runner)


def start(*words, **popen):
    command = [sys.executable, "-m", "pppl", *map(str, words)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **popen)


def wait_until(condition, job):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert job.poll() is None, job.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def outputs(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}
