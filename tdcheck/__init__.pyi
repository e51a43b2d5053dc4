from .galleries.figures import figures as figures
from .reports import show as show
from .reports import write_report as write_report
