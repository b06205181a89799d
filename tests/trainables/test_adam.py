import copy

import torch

from trainables.adam import Adam


def test_it_takes_the_steps_of_torchs_adam():
    torch.manual_seed(0)
    ours = torch.nn.ModuleList([torch.nn.Linear(5, 3), torch.nn.Linear(3, 1)])
    theirs, inputs = copy.deepcopy(ours), torch.randn(8, 5)
    adam = Adam(list(ours.parameters()), weight_decay=0.1)
    reference = torch.optim.Adam(theirs.parameters(), lr=0.05, weight_decay=0.1)
    for step in range(6):
        for first, second in (ours, theirs):
            first.zero_grad(), second.zero_grad()
            hidden = first(inputs)
            (
                second(hidden) if step % 2 else hidden
            ).square().mean().backward()  # `second` sometimes has no gradient.
        adam.step(0.05)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
