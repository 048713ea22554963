import json
import os
import socket
import subprocess
import sys

import pytest
from rich.console import Console

from agent_reach.demo.show import Show


@pytest.mark.parametrize("language", ["zh", "en"])
async def test_each_scene_shows_what_its_title_says(language):
    console = Console(record=True, width=80, quiet=False)
    transcript = await Show("lexical", console).run(language)
    scenes = {scene.name: scene.lines for scene in transcript.scenes}

    def answers(name):
        return [line for line in scenes[name] if line.status]

    def endings(name):
        return [line.error or line.status for line in answers(name)]

    offer = scenes["selection"][-1].facts
    assert offer["names"].startswith("logistics.track") and offer["tokens"] <= 1200 < offer["all_tokens"]
    assert endings("repair") == ["success", "success"] and "O-1024" in answers("repair")[1].text
    assert endings("invalid") == ["invalid_params"] and "afternoon" in answers("invalid")[0].text
    assert endings("ownership") == ["auth_denied"]
    assert "138****5678" in answers("hiding")[0].text
    assert scenes["hiding"][-1].facts == {"removed": "id_card, risk_note"}
    statement, total = answers("long_result")
    assert len(statement.text) <= 800 and json.loads(total.text) == {"result": 89 + 39 + 499 + 129 + 56 * 25}
    assert endings("lost_reply") == ["outcome_unknown", "outcome_unknown"]
    assert endings("approval") == ["pending_approval", "success"]
    assert scenes["lost_reply"][-1].facts["paid"] == scenes["approval"][-1].facts["paid"] == 1
    (served,) = answers("fallback")
    assert served.facts["served_by"] == "order.detail" and "shipped" in served.text

    printed = console.export_text()
    assert {"zh": "脚本", "en": "scripted"}[language] in printed
    assert all(scene.title in printed for scene in transcript.scenes)


def test_with_no_network_the_command_says_so_and_leaves_no_files(tmp_path):
    folder, temporary = tmp_path / "here", tmp_path / "temporary"
    folder.mkdir()
    temporary.mkdir()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        offline = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_HUB_OFFLINE": "1",
            **dict.fromkeys(
                ("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME", "REACH_CACHE_DIR"), str(tmp_path / "cache")
            ),
        }
        command = [sys.executable, "-c", "from agent_reach.cli import main; main()", "demo", "--json"]
        env = os.environ | offline | {"TMPDIR": str(temporary)}
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    conversations = json.loads(done.stdout)
    assert [(each["language"], each["embedder"]) for each in conversations] == [
        ("zh", "lexical"),
        ("en", "lexical"),
    ]
    assert "HF_ENDPOINT" in conversations[0]["embedder_error"]
    assert [*folder.iterdir(), *temporary.glob("reach-demo-*")] == []
