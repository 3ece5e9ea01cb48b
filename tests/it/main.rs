//! Tests that drive the built `omp`, each in a scratch home with an emptied environment.

mod support;
