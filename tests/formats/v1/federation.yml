version: 1
name: sample
centre: {host: localhost, port: 8002}
sites: [bank, shop]
patience: 120
