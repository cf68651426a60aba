"""The part of JetStream that Headrace uses, in memory. test_contract.py holds it to the real one."""

import base64
import re
from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

ERRORS = {
    "stream not found": 10059,
    "no message found": 10037,
    "wrong last sequence": 10071,
    "insufficient resources": 10023,
    "duplicate message id in batch": 10201,
}


class Refusal(Exception):
    pass


class Message(NamedTuple):
    seq: int
    subject: str
    body: bytes
    at: float


@cache
def matcher(*patterns):
    each = (re.escape(pattern).replace(r"\*", r"[^.]+").replace(">", ".+") for pattern in patterns)
    return re.compile("|".join(each)).fullmatch


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


@dataclass
class Stream:
    config: dict
    last_seq: int
    created: float
    messages: list = field(default_factory=list)
    last_at: float = 0.0
    ids: dict = field(default_factory=dict)  # by Nats-Msg-Id: a sequence and a time
    expiries: dict = field(default_factory=dict)  # by sequence
    consumers: dict = field(default_factory=dict)

    def after(self, seq, *patterns):
        matches = matcher(*patterns)
        return [each for each in self.messages[bisect_left(self.messages, (seq,)) :] if matches(each.subject)]

    def remove(self, doomed):
        self.messages = [message for message in self.messages if not doomed(message)]

    def expire(self, now):
        if due := {seq for seq, at in self.expiries.items() if at <= now}:
            self.remove(lambda message: message.seq in due)
            self.expiries = {seq: at for seq, at in self.expiries.items() if seq not in due}

    def append(self, batch, now):
        """`batch` holds a subject, headers and a body for each message."""
        for subject, headers, _ in batch:
            seq, at = self.ids.get(headers.get("Nats-Msg-Id"), (0, 0))
            if seq and now < at + self.config.get("duplicate_window", 120e9) / 1e9:
                if len(batch) > 1:
                    raise Refusal("duplicate message id in batch")
                return {"seq": seq, "duplicate": True}
            self._check_expected(subject, headers)
        for subject, headers, body in batch:
            self.last_seq, self.last_at = self.last_seq + 1, now
            if self.config.get("max_msgs_per_subject") == 1:
                self.messages = [message for message in self.messages if message.subject != subject]
            self.messages.append(Message(self.last_seq, subject, body, now))
            if id := headers.get("Nats-Msg-Id"):
                self.ids[id] = self.last_seq, now
            if ttl := headers.get("Nats-TTL"):
                self.expiries[self.last_seq] = now + int(ttl)
        return {"seq": self.last_seq}

    def _check_expected(self, subject, headers):
        if int(headers.get("Nats-Expected-Last-Sequence", self.last_seq)) != self.last_seq:
            raise Refusal("wrong last sequence")
        if expected := headers.get("Nats-Expected-Last-Subject-Sequence"):
            last = next((each.seq for each in reversed(self.messages) if each.subject == subject), 0)
            if last != int(expected):
                raise Refusal("wrong last sequence")

    def info(self, request, now):
        first = self.messages[0].seq if self.messages else self.last_seq + bool(self.last_seq)
        state = {
            "messages": len(self.messages),
            "bytes": sum(len(each.body) + len(each.subject) + 30 for each in self.messages),
            "first_seq": first,
            "last_seq": self.last_seq,
            "last_ts": stamp(self.last_at),
        }
        if "subjects_filter" in request:
            state["subjects"] = dict.fromkeys(sorted(each.subject for each in self.messages), 1)
        return {
            "config": self.config,
            "state": state,
            "created": stamp(self.created),
            "ts": stamp(now),
            "total": len(state.get("subjects", ())),
        }

    def get(self, request):
        if subject := request.get("last_by_subj"):
            found = self.after(0, subject)[-1:]
        elif subject := request.get("next_by_subj"):
            found = self.after(request["seq"], subject)
        else:
            found = [each for each in self.after(request["seq"], ">")[:1] if each.seq == request["seq"]]
        if not found:
            raise Refusal("no message found")
        seq, subject, body, _ = found[0]
        return {"message": {"seq": seq, "subject": subject, "data": base64.b64encode(body).decode()}}

    def get_directly(self, request, stored_by):
        """The messages, and how many more match. A replica has only those stored by some time."""
        if subjects := request.get("multi_last"):
            return [each for each in self.messages if each.subject in subjects], 0
        found = [each for each in self.after(request["seq"], request["next_by_subj"]) if each.at <= stored_by]
        return found[: request["batch"]], len(found)

    def purge(self, request):
        doomed = self.after(0, request.get("filter") or ">")
        doomed = doomed[: max(0, len(doomed) - request.get("keep", 0))]
        seqs = {each.seq for each in doomed if each.seq < (request.get("seq") or self.last_seq + 1)}
        self.remove(lambda message: message.seq in seqs)
        return {"purged": len(seqs)}

    def delete(self, request):
        self.get(request)
        self.remove(lambda message: message.seq == request["seq"])
        return {"success": True}
