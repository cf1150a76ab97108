"""The `wholeheart` command. It prints last what reading the scan and writing contours took."""

import atexit
import os
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # As the command does, before NumPy loads.
spent = [0.0, 0.0]  # Wall and CPU seconds.


def timed(function):
    def call(*arguments, **options):
        wall, cpu = time.perf_counter(), time.process_time()
        outcome = function(*arguments, **options)
        spent[:] = spent[0] + time.perf_counter() - wall, spent[1] + time.process_time() - cpu
        return outcome

    return call


if __name__ == "__main__":
    from wholeheart.cli import main
    from wholeheart.dicom import contour_files
    from wholeheart.io import scan

    scan.read_scan = timed(scan.read_scan)
    contour_files.write_dicom_files = timed(contour_files.write_dicom_files)
    atexit.register(lambda: print(*spent))
    main()
