from tieout_client.items import Options, Pipeline


def pipeline(**options):
    return Pipeline("fees", items=Options.complete(**options))


def fates(flow, origin="read"):
    ends = [record for record in flow.collector.records() if record.is_terminal and record.origin == origin]
    assert len(ends) == len({record.correlation_id for record in ends})
    return {record.correlation_id: (record.node_id, record.outcome) for record in ends}


def births(flow, node):
    records = flow.collector.records()
    return {
        each.correlation_id: each for each in records if each.origin == each.node_id == node and not each.is_terminal
    }


def parents(flow, node):
    return {name: record.contributor_correlation_ids for name, record in births(flow, node).items()}


def discard(item):
    return None


def refusing(bad):
    def function(item):
        if item == bad:
            raise ValueError("account 4417 is closed")
        return item

    return function


def flaky(times):
    failures = [ConnectionError() for _ in range(times)]

    def function(item):
        if failures:
            raise failures.pop()
        return item

    return function


def counted(total, read):
    for number in range(total):
        read.append(number)
        yield number
