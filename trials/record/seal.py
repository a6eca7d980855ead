"""Seals a trial's chain of events, and verifies one."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from trials.record.events import FIELDS, FORMAT, GENESIS, Data, Event, link, now
from trials.record.kinds import Seal
from trials.record.signing import Signer, is_signed

PURPOSE = "escapement/seal/1"


class BrokenChain(Exception):
    """The record is not what was sealed. The message says where."""


@dataclass(frozen=True)
class Verified:
    trial: str
    events: int
    public_key: str
    seal: str


def seal_after(last: Event, trial_id: str, signer: Signer) -> Event:
    seal = Seal(format=FORMAT, trial=trial_id, events=last.seq, head=last.hash, public_key=signer.public_key)
    time = now()
    unsigned = {"seq": last.seq + 1, "time": time, "step": last.step, "source": seal.source, "kind": seal.kind}
    seal.signature = signer.sign(PURPOSE, unsigned | {"data": vars(seal)})
    return Event.after(last, last.step, seal.source, seal.kind, vars(seal), time)


def verify(events: Iterable[Data]) -> Verified:
    """Check a record's hash chain and seal, or raise BrokenChain.

    Events are plain dictionaries here, because the file being verified may hold anything.
    """
    previous_hash, count = GENESIS, 0
    last: Data = {}
    for count, event in enumerate(events, 1):
        if last.get("kind") == "seal":
            raise BrokenChain(f"event {count} comes after the seal")
        if not isinstance(event, dict) or event.keys() != set(FIELDS):
            raise BrokenChain(f"item {count} is not an event")
        if event["seq"] != count:
            raise BrokenChain(f"event {event['seq']!r} stands where event {count} should: events were removed or moved")
        last = {key: value for key, value in event.items() if key != "hash"}
        try:
            previous_hash = link(previous_hash, last)
        except (ValueError, RecursionError):
            raise BrokenChain(f"event {count} holds a value that no event can have") from None
        if event["hash"] != previous_hash:
            raise BrokenChain(f"event {count} does not match its hash: it was edited")
    if last.get("kind") != "seal" or not isinstance(last["data"], dict):
        raise BrokenChain(f"there is no seal after event {count}: the record was cut off, or the trial has not ended")
    return _check_seal(last, previous_hash)


def _check_seal(seal: Data, seal_hash: str) -> Verified:
    claims = {key: value for key, value in seal["data"].items() if key != "signature"}
    if claims.get("format") != FORMAT:
        raise BrokenChain(f"the seal has format {claims.get('format')!r}, which this version cannot read")
    # The chain is intact, so the seal's hash matches only if `head` is the hash before it.
    if claims.get("events") != seal["seq"] - 1 or link(str(claims.get("head")), seal) != seal_hash:
        raise BrokenChain("the seal is for other events: the chain was rebuilt")
    public_key, signature = str(claims.get("public_key")), str(seal["data"].get("signature"))
    if not is_signed(public_key, signature, PURPOSE, {**seal, "data": claims}):
        raise BrokenChain("the seal's signature is not valid")
    return Verified(str(claims.get("trial")), seal["seq"], public_key, seal_hash)


def read_lines(lines: Iterable[str]) -> Iterator[Data]:
    """Events from JSON Lines. A repeated key is refused: readers would disagree on its value."""

    def unique(pairs: list[tuple[str, object]]) -> Data:
        if len(dict(pairs)) != len(pairs):
            raise ValueError("a key is repeated")
        return dict(pairs)

    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield json.loads(line.removeprefix("\ufeff"), object_pairs_hook=unique)
        except (ValueError, RecursionError) as error:
            raise BrokenChain(f"line {number} is not an event: {error}") from None
