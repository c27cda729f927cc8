def pytest_configure(config):
    config.addinivalue_line("markers", "exclusive: needs the GPU to itself")
