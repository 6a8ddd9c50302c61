"""Runs the LiteLLM proxy with the command line arguments of `litellm`.

The proxy imports fastapi_sso for the sign-on of its admin UI, and conda-forge does not have that library. No model
request uses it, so placeholder modules satisfy the import.
"""
import sys
from types import SimpleNamespace

sys.modules["fastapi_sso.sso.base"] = SimpleNamespace(DiscoveryDocument=dict, OpenID=object)
sys.modules["fastapi_sso.sso.microsoft"] = SimpleNamespace(MicrosoftSSO=object)

from litellm import run_server

run_server()
