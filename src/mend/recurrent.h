/* The inputs and outputs of LSTM, GRU and RNN. */
#ifndef POOLFIX_MEND_RECURRENT_H
#define POOLFIX_MEND_RECURRENT_H

enum {
    PF_RNN_X,
    PF_RNN_WEIGHTS,
    PF_RNN_RECURRENCE,
    PF_RNN_BIAS,
    PF_RNN_LENGTHS,
    PF_RNN_STATE, /* the hidden one, and after it an LSTM's cell */
    PF_RNN_PEEPHOLES = PF_RNN_STATE + 2,
    PF_RNN_INPUTS,
};

enum {
    PF_RNN_OUTPUTS = 3 /* every hidden state, the last one, and an LSTM's last cell */
};

#endif
