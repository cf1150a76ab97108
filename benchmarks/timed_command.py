"""The `wholeheart` command. It prints last how long it read the scan and wrote DICOM contours."""

import atexit
import os
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # As the command does, before NumPy loads.
spent = []


def timed(function):
    def call(*arguments, **options):
        started = time.perf_counter()
        outcome = function(*arguments, **options)
        spent.append(time.perf_counter() - started)
        return outcome

    return call


if __name__ == "__main__":
    from wholeheart.cli import main
    from wholeheart.dicom import contour_files
    from wholeheart.io import scan

    scan.read_scan = timed(scan.read_scan)
    contour_files.write_dicom_files = timed(contour_files.write_dicom_files)
    atexit.register(lambda: print(sum(spent)))
    main()
