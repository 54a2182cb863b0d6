import subprocess
import sys


def test_a_worker_or_a_command_starts_without_the_libraries_of_the_api():
    """They would add a quarter to the memory of each process."""
    code = "import sys, django; django.setup(); sys.exit('rest_framework.serializers' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
