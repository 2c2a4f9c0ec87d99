"""What the doctor finds."""

from typing import Literal

from pydantic import computed_field

from edge.problems import Message, Problem

Result = Literal["ok", "warning", "failed"]


class Check(Message):
    """One finding about one `part` of the chain. A warning is something that a working box may have."""

    part: str
    result: Result
    name: str
    cause: str
    fix: str = ""

    @staticmethod
    def passed(part: str, seen: str) -> Check:
        return Check(part=part, result="ok", name="ok", cause=seen)

    @staticmethod
    def of(part: str, problem: Problem, result: Result = "failed") -> Check:
        return Check(part=part, result=result, **problem.model_dump())

    @staticmethod
    def warning(part: str, name: str, cause: str, fix: str) -> Check:
        return Check(part=part, result="warning", name=name, cause=cause, fix=fix)


class Report(Message):
    """`model` is the one that the running locator has."""

    model: str | None
    checks: tuple[Check, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return all(check.result != "failed" for check in self.checks)

    def in_words(self) -> str:
        width, lines = max(len(check.part) for check in self.checks), []
        for check in self.checks:
            named = "" if check.result == "ok" else f" [{check.name}]"
            lines.append(f"{check.result:8}{check.part:{width}}  {check.cause}{named}")
            lines += [f"{'':{width + 10}}{check.fix}"] if check.fix else []
        return "\n".join(lines)
