format: 1
port: /dev/serial/by-id/usb-leader
ids: [0, 1, 2, 3, 4, 5, 6]
signs: [-1, 1, 1, -1, 1, -1]
gripper_closed_counts: 3900
gripper_open_counts: 404
