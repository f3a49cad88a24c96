"""The three containers that bags come in, each read as far as it is intact.

`mcap` and `rosbags` parse the records. The way from one record to the next is found here, because
their readers stop at the first damage, and unpack a chunk of any size.
"""
