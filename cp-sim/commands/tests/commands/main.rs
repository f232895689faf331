mod balloon;
mod double;
mod everyday;
mod layouts;
mod orders;
mod robustness;
