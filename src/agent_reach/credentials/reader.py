"""The values of credentials, as written in the configuration or in files."""

from base64 import b64encode
from functools import partial

from agent_reach.config.credentials import Secret
from agent_reach.config.root import Config
from agent_reach.executors.http.messages import fits_header
from agent_reach.model.errors import Fault, FaultKind
from agent_reach.registry.variables import unset_variables

unusable = partial(Fault, FaultKind.MISCONFIGURED, sent=False)


class SecretReader:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._files: dict[str, tuple[tuple[int, int, int], str]] = {}

    def __call__(self, name: str, secret: Secret, *, may_be_empty: bool = False) -> str:
        """`name` is the credential's. Raises `Fault` where there is no value that can be sent."""
        if not isinstance(secret, str):
            value = self._read(name, secret.file)
        elif unset := unset_variables(secret):
            raise unusable(f"credential `{name}` needs the environment variable {', '.join(unset)}")
        else:
            value = secret.strip()
        if not (value or may_be_empty) or not fits_header(value):
            raise unusable(f"a value of credential `{name}` is empty, or is not one line of UTF-8 text")
        return value

    def _read(self, name: str, file: str) -> str:
        path = self._config.path(file)
        try:
            status = path.stat()
            version = (status.st_ino, status.st_mtime_ns, status.st_size)
            if file not in self._files or self._files[file][0] != version:
                self._files[file] = version, path.read_text(encoding="utf-8-sig").strip()
        except OSError as error:
            raise unusable(f"credential `{name}` cannot read {path}: {error.strerror}") from None
        except UnicodeError:
            raise unusable(f"credential `{name}` cannot read {path}: save it as UTF-8") from None
        return self._files[file][1]


def basic_token(username: str, password: str) -> str:
    return b64encode(f"{username}:{password}".encode()).decode()
