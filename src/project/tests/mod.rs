mod file;
mod order;
mod rollback;
