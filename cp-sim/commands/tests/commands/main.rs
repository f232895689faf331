mod balloon;
mod double;
mod layouts;
mod orders;
mod robustness;
