from argparse import ArgumentParser
from dataclasses import asdict, replace
from typing import Any

from trials.engine.endpoints.address import Address
from trials.engine.endpoints.presets import PRESETS
from trials.engine.harness import APIS
from trials.lib.commands import BadInput, BaseCommand, Failed, printable_name, whole_number
from trials.lib.database import write_transaction
from trials.runs.catalog import connection_test
from trials.runs.cli import terminal
from trials.runs.models import Endpoint
from trials.runs.models.checkpoint import MAX_PER_ENDPOINT, SETTINGS


def _key(api: str, *, is_first_choice: bool) -> str:
    """Anthropic's key is not sent, unasked, to an endpoint that has been given another."""
    usual = terminal.key_from_environment("chat")
    return usual if usual and not is_first_choice else terminal.key_from_environment(api)


class Command(BaseCommand):
    help = "List an endpoint's models, test it, or set its preset and limits."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add, limit = parser.add_argument, whole_number(0, MAX_PER_ENDPOINT)
        add("action", choices=["models", "test", "set"])
        add("url", metavar="URL", help="the endpoint's base URL; the key is OPENAI_API_KEY or ANTHROPIC_API_KEY")
        add("--api", choices=list(APIS), help="test only this API; by default, each")
        add("--model", metavar="NAME", type=printable_name, help="the model to test with")
        add("--preset", choices=[*PRESETS, "other"])
        add("--concurrency", metavar="C", type=limit, help="trials at once, over all runs; 0 for no limit")
        add("--requests-per-minute", metavar="N", type=limit, help="0 for no limit")
        add("--json", action="store_true")

    def handle(self, *args: Any, action: str, url: str, model: str | None, json: bool, **options: Any) -> None:
        base_url = terminal.base_url_from(url, "URL")
        if action == "set":
            self._set(base_url, {name: options[name] for name in SETTINGS if options[name] is not None}, json)
            return
        stored = Endpoint.objects.filter(base_url=base_url).order_by("pk").first()
        preset = options["preset"] or (stored.preset if stored else "")
        address = Address(base_url, model or "", kind=preset)
        first, apis = options["api"] or address.preset.apis[0], [options["api"]] if options["api"] else APIS
        keyed = {api: replace(address, key=_key(api, is_first_choice=api == first)) for api in apis}
        if action == "test":
            self._test(keyed, json)
        else:
            self._list(keyed[first], first, json)

    def _set(self, base_url: str, given: dict[str, Any], json: bool) -> None:
        changes = {name: "" if value == "other" else value or None for name, value in given.items()}
        with write_transaction():
            Endpoint.for_url(base_url)
            (matching := Endpoint.objects.filter(base_url=base_url)).update(**changes, next_request_at=None)
        settings = matching.order_by("pk").values("base_url", *SETTINGS)[0]
        if json:
            self.print_json(settings)
        else:
            self.say("\n".join(f"{name.replace('_', ' ')}: {value or 'none'}" for name, value in settings.items()))

    def _list(self, address: Address, api: str, json: bool) -> None:
        try:
            models = connection_test.list_models(address, api)
        except connection_test.ProbeError as error:
            raise Failed(str(error)) from None
        if json:
            self.print_json({"models": models})
        else:
            self.say("\n".join(models) or "The endpoint has no models.")

    def _test(self, addresses: dict[str, Address], json: bool) -> None:
        if not all(address.model for address in addresses.values()):
            raise BadInput("`endpoint test` needs --model; `endpoint models` lists them")
        probes = connection_test.probe_each(addresses)
        if json:
            self.print_json({"apis": [asdict(probe) | {"arrived": dict(probe.arrived)} for probe in probes]})
        for probe in () if json else probes:
            arrived = ", ".join(what if has_arrived else f"no {what}" for what, has_arrived in probe.arrived)
            self.say("\n  ".join([f"{probe.api}: {probe.problem or arrived}", *probe.advice]))
        if all(probe.problem for probe in probes):
            raise Failed("the endpoint answers through no API that was tested")
