"""What people put right by hand, where no event will. A mend is a proposal, which is reviewed when it is in scope."""
