"""Routes the RPC that creates a sign-in link."""

from gridtally.api.routing import MEMBERS, Route
from gridtally.people.sign_in.service import create_sign_in_link

ROUTES = {"CreateSignInLink": Route(create_sign_in_link, MEMBERS)}
