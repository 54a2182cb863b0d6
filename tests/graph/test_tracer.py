from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from lineage_app.graph.models import RunOutput
from lineage_app.graph.traces import Tracer
from tests.support.events import dataset


def test_a_wider_trace_takes_no_more_queries(bank):
    def queries(width):
        """Traces `width` reports, each behind SQL, code, snapshots, an alias and a source of its own."""
        for name in (f"{width}_{number}" for number in range(width)):
            source = dataset(f"source{name}", snapshot=f"sha256:{'a' * 64}", tags={"system_of_record": True})
            staged = dataset(f"staged{name}", lineage={"x": f"source{name}.x"}, also=[f"alias{name}"])
            report = dataset(f"report{name}")
            bank.send(
                *bank.events(staged, source, parameters={}),
                *bank.events(report, dataset(f"alias{name}"), sql=f"SELECT x FROM alias{name}"),
            )
        outputs = RunOutput.objects.filter(dataset__name__startswith=f"report{width}_")
        outputs = list(outputs.select_related("dataset", "run__job", "run__version", "run__script"))
        with CaptureQueriesContext(connection) as captured:
            tracer = Tracer(timezone.now(), outputs)
            for output in outputs:
                tracer.follow(output)
        assert len(tracer.trace.tables) == 3 * width
        return len(captured)

    assert queries(4) == queries(1)
