"""The files that users write: experiments, user directories, system files and parm files."""
