"""One test or benchmark as code that runs to its end, for the tasks that serve any script."""

from jaxwatch.probe.case import Case, Unsupported
from jaxwatch.probe.measuring.loading.code import WholeCode
from jaxwatch.probe.measuring.loading.session import Session
from jaxwatch.probe.members import Collection
from jaxwatch.probe.subjects import Job


class MemberCode(WholeCode):
    """It fails as its member does."""

    def __init__(self, job: Job, member: Collection) -> None:
        super().__init__(job, self._run_member)
        self._member, self._session = member, Session()

    def build(self) -> Case:
        """Give the call that a benchmark times, so that it can be profiled."""
        self._run_member()
        if not (call := self._session.timed_call):
            raise Unsupported("it times no single call")
        return Case(call, (), jit=False)

    def _run_member(self, loops: object = None) -> None:
        self._member.run(self._session)
        if self._session.error:
            raise self._session.error
        if not self._session.names:
            raise Unsupported("it is not there")
