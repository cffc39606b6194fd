"""Counter-based random numbers.

One key gives the same values on every device. Without a key, a function takes the next one from the calling
thread's generator.
"""

from frit._frit._random import *
from frit._public import publish

publish(globals())
