"""Small programs that some JAX release made much worse. docs/suite.md says which."""

from ._case_files import CaseFile, CaseFileWithFirstCall


class KnownRegressionsScanStackScalars(CaseFile):
    case_file = "known_cases/scan_stack_scalars.py"


class KnownRegressionsWhileScalarSearch(CaseFile):
    case_file = "known_cases/while_scalar_search.py"


class KnownRegressionsLoopReadsIntermediate(CaseFile):
    case_file = "known_cases/loop_reads_intermediate_mem.py"


class KnownRegressionsScanIoCallback(CaseFile):
    case_file = "known_cases/scan_io_callback.py"


class KnownRegressionsGradScanManyLeavesFull(CaseFile):
    case_file = "known_cases/grad_scan_many_leaves.py"


class KnownRegressionsAssocScanComplexFull(CaseFileWithFirstCall):
    case_file = "known_cases/assoc_scan_complex.py"
