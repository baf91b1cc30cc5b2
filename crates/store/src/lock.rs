//! A session's folder, whose lock is the session's. The kernel drops it with the process, however that ends.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::StoreError;
use crate::database::create_private;

/// For what is not a record, such as the whole output of commands.
pub fn session_folder(home: &Path, id: &str) -> PathBuf {
    home.join("sessions").join(id)
}

pub fn is_open(home: &Path, id: &str) -> bool {
    File::open(session_folder(home, id)).is_ok_and(|folder| folder.try_lock_shared().is_err())
}

pub(crate) fn lock(home: &Path, id: &str) -> Result<File, StoreError> {
    let path = session_folder(home, id);
    create_private(&path)?;
    let failed = |source| StoreError::Folder { path: path.clone(), source };
    let folder = File::open(&path).map_err(failed)?;
    // A child that a killed run was just starting holds the lock for a moment longer.
    for pause in [0, 5, 25, 100, 400] {
        std::thread::sleep(Duration::from_millis(pause));
        match folder.try_lock() {
            Ok(()) => return Ok(folder),
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(source)) => return Err(failed(source)),
        }
    }
    Err(StoreError::InUse(id.to_owned()))
}
