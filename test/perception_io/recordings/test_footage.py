import cv2
import numpy as np

from perception_io.messages.images import decode_image
from perception_io.recordings.footage import open_source


def test_pictures_become_one_camera_topic_with_stamps_that_are_not_zero(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (3, 6, 8, 3), np.uint8)
    for index, picture in enumerate(pixels):
        cv2.imwrite(str(tmp_path / f"{index}.png"), picture)
    with open_source(tmp_path, fps=4) as source:
        frames = [decode_image(record.message()) for record in source.messages(source.topics)]
        assert [frame.stamp_ns for frame in frames] == [source.start_ns, 1_250_000_000, source.end_ns]
        assert list(source.messages(["/tf_static"])) == []
    np.testing.assert_array_equal([frame.pixels for frame in frames], pixels)
