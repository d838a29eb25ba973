"""A live embedded server, for tests that talk HTTP."""

from pathlib import Path

from gatlab_store.data.tokens import create_token
from gatlab_store.database import Database
from gatlab_store.settings import Settings
from tests.support.cluster import ApiProcess, environment

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


class Service(ApiProcess):
    """`gatlab serve` on `home`, for a `with` block. Keywords are settings, such as `auth="on"`."""

    def __init__(self, home, *arguments, **settings):
        self.home = home
        home.mkdir(parents=True, exist_ok=True)
        # With a mirror set, even an empty one, the server never downloads.
        mirror = SHARED_DATA if SHARED_DATA.is_dir() else home
        self.env = environment(**{"home": home, "dataset_mirror": mirror} | settings)
        super().__init__(home / "test.log", self.env, "--slots", 1, "--threads", 1, *arguments)

    def token(self, name, admin=False):
        database = Database(Settings(home=self.home, database_url=None, broker_url=None))
        try:
            return create_token(database, name, admin=admin)
        finally:
            database.close()

    def run(self, spec, **options):
        """Submits a spec, and returns its job once it has succeeded."""
        job = self.wait(self.submit(spec, **options))
        assert job["status"] == "succeeded", job["error"]
        return job


def small_spec(**fields):
    return {
        "data": {"n": 40, "p": 0.5, "q": 0.1, "kappa": 1},
        "models": ["linear", "gcn"],
        "trials": 2,
    } | fields


def parked_spec(**fields):
    """A job that stays queued, since no test server has a GPU worker."""
    return small_spec(device="cuda", **fields)


def problem(response, status):
    """The body of an error, once it is known to have the documented shape."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body.keys() == {"type", "title", "status", "detail", *(["errors"] if status == 422 else [])}
    assert body["status"] == status
    return body
