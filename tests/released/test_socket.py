"""What a login node and the history's service expect of each other, whatever their versions."""

import json
import os
import pwd

from jobmond.history import file, store
from jobmond.model import Run
from jobmond.queries import remote, user_questions
from tests import serving
from tests.released import golden
from tests.released.releases import FOLDER


def test_questions_and_the_keys_of_their_answers_stay(request, conf, tmp_path):
    owner = pwd.getpwuid(os.getuid()).pw_name
    with file.writing(str(tmp_path / "history")) as history:
        store.add_runs(history, "slurm", [Run("7", "failed", owner=owner, end_time=9000)])
    settings = conf(HISTORY_FILE=tmp_path / "history")
    pinned = {"relay": " ".join(remote.RELAY), "protocol": remote.PROTOCOL}
    for ask, parts in {**user_questions.ASKS, "what is refused": {}}.items():
        question = {"protocol": 1, "ask": ask, **({"until": 9999} if "until" in parts else {})}
        answer = serving.answer_here(settings, os.getuid(), json.dumps(question).encode())
        assert ("error" in answer) == (ask not in user_questions.ASKS)
        pinned[ask] = {
            "parts": dict.fromkeys(parts, True),
            "answer": dict.fromkeys(answer, True),
            "fields": dict.fromkeys(answer.get("fields", ()), True),
        }
    refresh = request.config.getoption("--refresh-golden")
    golden.check(FOLDER / "socket.json", pinned, refresh, takes_additions=True)
