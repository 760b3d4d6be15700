# A real keyring, the shells and man, and a browser for the HTML report.
debian_packages gnome-keyring dbus zsh fish man-db chromium
