"""Has headless LibreOffice calculate workbooks and save them, so that no test rests on values of its own making."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

ALWAYS, NEVER, VERY_HIGH = 0, 1, 3
SETTINGS = [
    ("Calc/Formula/Load", "OOXMLRecalcMode", ALWAYS),  # by default it keeps the values that a file was saved with
    ("Calc/Content/Update", "Link", NEVER),
    ("Common/Security/Scripting", "MacroSecurityLevel", VERY_HIGH),
    ("Common/Security/Scripting", "DisableMacrosExecution", "true"),
    ("Common/Misc", "CrashReport", "false"),
    ("Common/Misc", "UseOpenCL", "false"),
    ("Jobs/Jobs/org.openoffice.Office.Jobs:Job['UpdateCheck']/Arguments", "AutoCheckEnabled", "false"),
]


class Office:
    """LibreOffice with a profile of its own, which follows no links, runs no macros and looks for no updates."""

    def __init__(self, folder):
        self.folder, self.profile = folder, folder / "profile"
        items = "".join(
            f'<item oor:path="/org.openoffice.Office.{path}">'
            f'<prop oor:name="{name}"><value>{value}</value></prop></item>'
            for path, name, value in SETTINGS
        )
        (self.profile / "user").mkdir(parents=True)
        (self.profile / "user/registrymodifications.xcu").write_text(
            f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{items}</oor:items>'
        )

    def saved(self, *workbooks):
        """Returns the paths of the workbooks as it calculated and saved them. Pass many, since starting is slow."""
        assert len({path.stem for path in workbooks}) == len(workbooks), "Each needs a name of its own."
        target = Path(tempfile.mkdtemp(dir=self.folder))
        command = [shutil.which("soffice"), f"-env:UserInstallation={self.profile.as_uri()}", "--headless"]
        command += ["--norestore", "--convert-to", "xlsx:Calc MS Excel 2007 XML", "--outdir", target, *workbooks]
        environment = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "LANG": "en_US.UTF-8", "TZ": "UTC"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
        paths = [target / f"{path.stem}.xlsx" for path in workbooks]
        assert all(path.exists() for path in paths), done.stdout + done.stderr
        return paths


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed, so nothing can calculate the workbooks.")
    return Office(tmp_path_factory.mktemp("office"))
