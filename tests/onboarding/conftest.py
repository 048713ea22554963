import pytest

from agent_reach.onboarding.onboard import onboard
from agent_reach.registry.documents import read_document


class Project:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "reach.yaml"

    @property
    def text(self):
        return self.path.read_text(encoding="utf-8")

    @property
    def data(self):
        return read_document(self.path).data

    def edit(self, old, new):
        assert old in self.text
        self.path.write_text(self.text.replace(old, new), encoding="utf-8")

    def init(self, **options):
        return onboard(self.path, new=True, **options)

    def import_(self, **options):
        return onboard(self.path, new=False, **options)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)
