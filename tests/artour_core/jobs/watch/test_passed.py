from artour_core.jobs.watch.passed import MAX_VERSIONS, passed, version_of, with_version


def test_a_ticking_clock_never_pushes_a_warning_out():
    versions, old = [], ""
    for serial in range(1, 200):
        new = f"Updated at {serial}" + "\nGale warning" * (serial == 30)
        versions, old = with_version(versions, version_of(serial, serial, old, new)), new
    assert len(versions) == MAX_VERSIONS
    assert [each.at for each in passed(versions, old) if "Gale warning" in each.said] == [30]
