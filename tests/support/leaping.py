"""Moving a rig's clock while runs are in progress, without sitting through each renewal of their leases."""

from tests.support.rig import at


def leap(rig, *times):
    """The services look only at these times, so name every slot on the way."""
    for time in times:
        rig.now = at(time)
        rig.settle()
