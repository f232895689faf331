"""Works out the fields of a result and its series that belong to one subject each."""
