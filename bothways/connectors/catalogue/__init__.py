"""Library catalogues as targets.

outlet     what happens to a node's record: created once, updated, withdrawn
merging    our fields among the cataloguers'
base       what a catalogue must be able to do
koha, symphony
"""

from bothways.connectors.catalogue.koha import Koha
from bothways.connectors.catalogue.symphony import Symphony

__all__ = ["Koha", "Symphony"]
