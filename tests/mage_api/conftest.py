import pytest

from tests.support.site import Site


@pytest.fixture
def site_of():
    """The app over a rig, with clients that start at Mage's `/api`."""

    class MageSite(Site):
        def __init__(self, rig):
            super().__init__(rig)
            self.mage = self.at_mage(self.client(self.keys.admin_token))
            self.stranger = self.at_mage(self.client())

        @staticmethod
        def at_mage(client):
            client.base_url = "http://tocsin.test/api"
            return client

    return MageSite
