//! Running a deployment: the command line, backups, monitoring and connection settings.

mod backups;
mod command_line;
mod monitoring;
mod secure_connections;
mod unsafe_settings;
