//! Running commands, for the model and for the user.
